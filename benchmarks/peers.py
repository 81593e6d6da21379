"""The tree ensembles that users would pick instead, at their default settings."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix
from sklearn.utils.class_weight import compute_sample_weight
from xgboost import XGBClassifier

from benchmarks.tasks import Task
from benchmarks.xgboost_service import counter


class Prepared(NamedTuple):
    """A task as trees take it: categories as such, and calls and flags as sparse matrices."""

    X: pd.DataFrame | csr_matrix
    y: np.ndarray
    X_test: pd.DataFrame | csr_matrix
    classes: np.ndarray


def prepare(task: Task) -> Prepared:
    classes, y = np.unique(task.y, return_inverse=True)
    if list(task.X) == ["api"]:
        counts = counter(max_features=3000, dtype=np.float32)
        X = counts.fit_transform(task.X["api"])
        return Prepared(X, y, counts.transform(task.X_test["api"]), classes)
    if task.X.isin([0, 1]).all(axis=None):
        X, X_test = (csr_matrix(side.to_numpy(np.float32)) for side in (task.X, task.X_test))
        return Prepared(X, y, X_test, classes)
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
    named = [X.set_axis(range(X.shape[1]), axis=1) if hasattr(X, "iloc") else X for X in data[::2]]
    lightgbm = LGBMClassifier(class_weight="balanced", verbose=-1).fit(named[0], data.y)
    forest = RandomForestClassifier(class_weight="balanced", n_jobs=-1, random_state=0)
    X, X_test = (_one_hot(X) if hasattr(X, "iloc") else X for X in (data.X, data.X_test))
    codes = {
        "XGBoost": plain.argmax(axis=1),
        "XGBoost, balanced": balanced.predict(data.X_test),
        "XGBoost, shifted": (plain / np.sqrt(np.bincount(data.y))).argmax(axis=1),
        "LightGBM, balanced": lightgbm.predict(named[1]),
        "Random forest, balanced": forest.fit(X, data.y).predict(X_test),
    }
    return {name: data.classes[predicted] for name, predicted in codes.items()}, plain


def _one_hot(table: pd.DataFrame) -> np.ndarray:
    return pd.get_dummies(table).to_numpy(np.float32)
