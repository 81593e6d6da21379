"""The default and the lone network beside the tree ensembles: macro-F1, and calibration."""

from statistics import fmean, pstdev

import numpy as np

from benchmarks.measuring import result
from benchmarks.peers import peer_predictions, prepare
from benchmarks.tasks import SEEDS, TASKS, load_task
from qtriage import DQNClassifier, FusionClassifier

MODELS = {"default quality": FusionClassifier, "lone network": DQNClassifier}


def calibration_error(probabilities: np.ndarray, truth: np.ndarray) -> float:
    """The expected calibration error of the likeliest class, over 15 equal bins."""
    confidence, right = probabilities.max(axis=1), probabilities.argmax(axis=1) == truth
    gaps = np.bincount(np.minimum(confidence * 15, 14).astype(int), confidence - right)
    return float(np.abs(gaps).sum() / len(truth))


def measure(name: str, seeds: range) -> list[dict]:
    task = load_task(name)
    data = prepare(task)
    truth = np.searchsorted(data.classes, task.y_test)
    verdicts, probabilities = peer_predictions(data)
    peers = {peer: task.macro_f1(predicted) for peer, predicted in verdicts.items()}
    rows = [
        result("peers", f"{name}, {peer}", score, None, "macro-F1") for peer, score in peers.items()
    ]
    for row, kind in MODELS.items():
        models = [kind(random_state=seed).fit(task.X, task.y) for seed in seeds]
        scores = [task.macro_f1(model.predict(task.X_test)) for model in models]
        error = fmean(
            calibration_error(model.predict_proba(task.X_test), truth) for model in models
        )
        rows += [
            result(row, name, fmean(scores), peers["XGBoost"], "macro-F1"),
            result(f"{row}, deviation between seeds", name, pstdev(scores), None, "macro-F1"),
            result(
                f"{row}, calibration", name, error, calibration_error(probabilities, truth), "ECE"
            ),
        ]
        if name == "nsl-kdd":
            evened = (model.predict(task.X_test, reward_exponent=1) for model in models)
            score = fmean(map(task.macro_f1, evened))
            rows.append(result(f"{row}, reward_exponent=1", name, score, None, "macro-F1"))
    return rows


def run(quick: bool) -> list[dict]:
    rows = [row for name in TASKS for row in measure(name, SEEDS[:1] if quick else SEEDS)]
    for name in MODELS:
        means = [
            fmean(row[side] for row in rows if row["row"] == name) for side in ("ours", "peer")
        ]
        rows.append(result(name, "mean", *means, "macro-F1"))
    return rows
