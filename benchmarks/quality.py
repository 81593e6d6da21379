"""The default DQN beside the tree ensembles: macro-F1, and how well it is calibrated."""

from statistics import fmean

import numpy as np

from benchmarks.measuring import result
from benchmarks.peers import peer_predictions, prepare
from benchmarks.tasks import SEEDS, TASKS, load_task
from qtriage import DQNClassifier

ROW = "default quality"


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
    models = [DQNClassifier(random_state=seed).fit(task.X, task.y) for seed in seeds]
    ours = fmean(task.macro_f1(model.predict(task.X_test)) for model in models)
    error = fmean(calibration_error(model.predict_proba(task.X_test), truth) for model in models)
    return [
        result(ROW, name, ours, max(peers.values()), "macro-F1", "within 0.03 of the best peer"),
        *(result(ROW, f"{name}, {peer}", ours, score, "macro-F1") for peer, score in peers.items()),
        result("calibration", name, error, calibration_error(probabilities, truth), "ECE"),
    ]


def run(quick: bool) -> list[dict]:
    tasks = [measure(name, SEEDS[:1] if quick else SEEDS) for name in TASKS]
    means = (fmean(rows[0][side] for rows in tasks) for side in ("ours", "peer"))
    mean = result(ROW, "mean", *means, "macro-F1", "0.761 or more")
    return [*(row for rows in tasks for row in rows), mean]
