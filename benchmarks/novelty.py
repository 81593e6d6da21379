"""Each class left out of training in turn: the AUC with which its rows are found."""

import warnings

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler, normalize

from benchmarks.measuring import result
from benchmarks.peers import fit_xgboost, prepare
from benchmarks.tasks import Task, load_task
from benchmarks.timelines import mlran_families
from qtriage import FusionClassifier

FAMILIES = "MLRan's families"
SETS = ("nsl-kdd", "unsw", "cic", "mlran-type", "catak", "oliveira", FAMILIES)
TRAINING_ROWS, TEST_ROWS, NEW_ROWS, LEAST_NEW_ROWS = 6000, 2000, 500, 10
OURS = "novelty"


def run(quick: bool) -> list[dict]:
    means = pd.DataFrame({name: aucs(name).mean() for name in (SETS[3:4] if quick else SETS)})
    means["mean"] = means.mean(axis=1)
    return [
        result("novelty", f"{name}; {peer}", means[name][OURS], means[name][peer], "AUC")
        for name in means
        for peer in means.index.drop(OURS)
    ]


def aucs(name: str) -> pd.DataFrame:
    """A line for each class that was left out, and a column for each way to rank."""
    task = _families() if name == FAMILIES else load_task(name)
    generator, lines = np.random.default_rng(0), {}

    def sample(wanted: np.ndarray, most: int) -> np.ndarray:
        return generator.permutation(np.flatnonzero(wanted))[:most]

    X, y = pd.concat([task.X, task.X_test], ignore_index=True), np.append(task.y, task.y_test)
    is_test = np.arange(len(y)) >= len(task.y)
    for left_out in np.unique(y):
        new = sample(y == left_out, NEW_ROWS)
        if len(new) >= LEAST_NEW_ROWS:
            train = sample(~is_test & (y != left_out), TRAINING_ROWS)
            test = np.append(new, sample(is_test & (y != left_out), TEST_ROWS))
            scores = _scores(Task(X.iloc[train], y[train], X.iloc[test], y[test]))
            lines[left_out] = {
                way: roc_auc_score(y[test] == left_out, ranks) for way, ranks in scores.items()
            }
    return pd.DataFrame(lines).T


def _scores(task: Task) -> dict[str, np.ndarray]:
    model, prepared = FusionClassifier().fit(task.X, task.y), prepare(task)
    X, X_test = _as_vectors(prepared.X, prepared.X_test)
    with warnings.catch_warnings(action="ignore"):
        return {
            OURS: model.novelty(task.X_test),
            "our top probability": -model.predict_proba(task.X_test).max(axis=1),
            "XGBoost's top probability": -fit_xgboost(prepared)
            .predict_proba(prepared.X_test)
            .max(1),
            "isolation forest": -IsolationForest(random_state=0).fit(X).score_samples(X_test),
            "nearest training row": NearestNeighbors(n_neighbors=1)
            .fit(X)
            .kneighbors(X_test)[0][:, 0],
        }


def _as_vectors(X, X_test) -> tuple[np.ndarray, np.ndarray]:
    """Flags and calls for the cosine distance. Else standardised logarithms, and one-hot text."""
    if issparse(X):
        return tuple(normalize(np.log1p(side.toarray())) for side in (X, X_test))
    both = pd.concat([X, X_test])
    numbers = both.select_dtypes("number").fillna(0).to_numpy(np.float32)
    numbers = np.sign(numbers) * np.log1p(np.abs(numbers))
    parts = [StandardScaler().fit(numbers[: len(X)]).transform(numbers)]
    if (categories := both.select_dtypes(exclude="number")).shape[1]:
        parts.append(pd.get_dummies(categories).to_numpy(np.float32))
    return tuple(np.split(np.hstack(parts), [len(X)]))


def _families() -> Task:
    rows = mlran_families()
    X, y = pd.DataFrame(rows.drop("label").to_dict(as_series=False)), rows["label"].to_numpy()
    is_test = np.random.default_rng(0).random(len(y)) < 0.25
    return Task(X[~is_test], y[~is_test], X[is_test], y[is_test])
