"""The tree ensembles that users would pick instead, at their default settings."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils.class_weight import compute_sample_weight
from xgboost import XGBClassifier

from benchmarks.tasks import Task
from benchmarks.xgboost_service import counter


class Prepared(NamedTuple):
    """A task as trees take it: categories as such, and calls as counts of 1-2-grams."""

    X: pd.DataFrame | np.ndarray
    y: np.ndarray
    X_test: pd.DataFrame | np.ndarray
    classes: np.ndarray


def prepare(task: Task) -> Prepared:
    classes, y = np.unique(task.y, return_inverse=True)
    if list(task.X) == ["api"]:
        counts = counter(max_features=3000)
        X = counts.fit_transform(task.X["api"]).astype(np.float32).toarray()
        return Prepared(X, y, counts.transform(task.X_test["api"]).toarray(), classes)
    both = pd.concat([task.X, task.X_test], ignore_index=True).replace([np.inf, -np.inf], np.nan)
    both = both.astype(dict.fromkeys(both.select_dtypes(exclude="number"), "category"))
    return Prepared(both[: len(y)], y, both[len(y) :], classes)


def fit_xgboost(data: Prepared, weights: np.ndarray | None = None) -> XGBClassifier:
    return XGBClassifier(enable_categorical=True).fit(data.X, data.y, sample_weight=weights)


def peer_predictions(data: Prepared) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Each peer's verdicts, and plain XGBoost's probabilities.

    Balanced is inverse-frequency weights; shifted divides by the root of the class counts.
    """
    from lightgbm import LGBMClassifier
    from sklearn.ensemble import RandomForestClassifier

    plain = fit_xgboost(data).predict_proba(data.X_test)
    balanced = fit_xgboost(data, compute_sample_weight("balanced", data.y))
    lightgbm = LGBMClassifier(class_weight="balanced", verbose=-1).fit(data.X, data.y)
    forest = RandomForestClassifier(class_weight="balanced", n_jobs=-1, random_state=0)
    X, X_test = (pd.get_dummies(X) if hasattr(X, "iloc") else X for X in (data.X, data.X_test))
    codes = {
        "XGBoost": plain.argmax(axis=1),
        "XGBoost, balanced": balanced.predict(data.X_test),
        "XGBoost, shifted": (plain / np.sqrt(np.bincount(data.y))).argmax(axis=1),
        "LightGBM, balanced": lightgbm.predict(data.X_test),
        "Random forest, balanced": forest.fit(X, data.y).predict(X_test),
    }
    return {name: data.classes[predicted] for name, predicted in codes.items()}, plain
