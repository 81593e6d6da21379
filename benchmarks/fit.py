"""Training time beside XGBoost's: a warm `fit`, and the whole command against a script."""

import tempfile
from functools import partial

from benchmarks.measuring import command, median_seconds, result
from benchmarks.peers import fit_xgboost, prepare
from benchmarks.predict import OURS, PEER
from benchmarks.tasks import LARGE, TASKS, load_task, task_file
from qtriage import DQNClassifier

ROW = "default fit"


def in_python(name: str, runs: int) -> list[dict]:
    """Our time includes encoding. XGBoost's leaves out the counting of n-grams."""
    task = load_task(name)
    ours = partial(DQNClassifier().fit, task.X, task.y)
    [first] = median_seconds(ours, runs=1)
    warm, peer = median_seconds(ours, partial(fit_xgboost, prepare(task)), runs=runs)
    target = "2 times" if name in LARGE else "0.33 times"
    return [
        result(ROW, f"{name}, warm", warm, peer, "s", target),
        result(ROW, f"{name}, with compilation", first, peer, "s"),
    ]


def as_command(name: str, runs: int) -> dict:
    rows = task_file(name, "train")
    with tempfile.TemporaryDirectory() as folder:
        ours = command(OURS, "train", rows, "-o", folder)
        peer = command(PEER, "train", folder, rows)
        ours()
        times = median_seconds(ours, peer, runs=runs)
    return result(ROW, f"{name}, whole command", *times, "s", "1.5 times")


def run(quick: bool) -> list[dict]:
    runs = 1 if quick else 3
    fits = [row for name in (LARGE if quick else TASKS) for row in in_python(name, runs)]
    return fits + [as_command(name, runs) for name in LARGE]
