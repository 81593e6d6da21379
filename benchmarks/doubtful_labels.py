"""With 2% of the labels flipped at random: how many are found, beside cleanlab, and how quickly."""

import time

import numpy as np
import polars as pl
from cleanlab.filter import find_label_issues
from sklearn.model_selection import cross_val_predict
from xgboost import XGBClassifier

from benchmarks.measuring import result
from benchmarks.peers import prepare
from benchmarks.tasks import TASKS, Task, load_task
from qtriage import check_labels

FLIPPED, MOST_ROWS, PEER_FOLDS = 0.02, 10_000, 5


def run(quick: bool) -> list[dict]:
    figures = {task: compare(task) for task in (TASKS[2:4] if quick else TASKS[:7])}
    rows = [
        result("doubtful labels", task, *found["first"], "share of the flipped")
        for task, found in figures.items()
    ]
    for name, case, unit in (
        ("first", "mean, in as many first lines as were flipped", "share of the flipped"),
        ("whole", "mean, in the whole list", "share of the flipped"),
        ("listed", "mean length of the list", "share of the rows"),
        ("seconds", "mean", "s"),
    ):
        means = np.mean([found[name] for found in figures.values()], axis=0).tolist()
        rows.append(result("doubtful labels", case, *means, unit))
    return rows


def compare(name: str, clock=time.perf_counter) -> dict[str, list[float]]:
    """Each figure is ours, and then cleanlab's."""
    task, flipped = with_flips(name)
    frame, prepared = pl.DataFrame({name: task.X[name].to_list() for name in task.X}), prepare(task)

    def ours() -> np.ndarray:
        return check_labels(frame, task.y)["row"].to_numpy() - 1

    def cleanlab() -> np.ndarray:
        model = XGBClassifier(enable_categorical=True)
        scores = cross_val_predict(
            model, prepared.X, prepared.y, cv=PEER_FOLDS, method="predict_proba"
        )
        return find_label_issues(
            prepared.y, scores, return_indices_ranked_by="self_confidence", n_jobs=1
        )

    figures: dict[str, list[float]] = {"first": [], "whole": [], "listed": [], "seconds": []}
    for find in ours, cleanlab:
        began = clock()
        doubted = find()
        figures["seconds"].append(clock() - began)
        figures["first"].append(flipped[doubted[: flipped.sum()]].sum() / flipped.sum())
        figures["whole"].append(flipped[doubted].sum() / flipped.sum())
        figures["listed"].append(len(doubted) / len(flipped))
    return figures


def with_flips(name: str) -> tuple[Task, np.ndarray]:
    """A sample of the training file, in which each flipped row has any one of the other labels."""
    task, generator = load_task(name), np.random.default_rng(0)
    rows = generator.permutation(len(task.y))[:MOST_ROWS]
    classes, codes = np.unique(task.y[rows], return_inverse=True)
    flipped = generator.random(len(rows)) < FLIPPED
    codes[flipped] += generator.integers(1, len(classes), flipped.sum())
    return task._replace(X=task.X.iloc[rows], y=classes[codes % len(classes)]), flipped
