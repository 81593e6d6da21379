"""Training time beside XGBoost's: a warm `fit`, and the whole command against a script."""

import tempfile
from functools import partial

from benchmarks.measuring import command, median_seconds, result
from benchmarks.peers import fit_xgboost, prepare
from benchmarks.predict import OURS, PEER
from benchmarks.tasks import LARGE, TASKS, load_task, task_file
from qtriage import DQNClassifier, FusionClassifier

MODELS = {"default fit": ("fusion", FusionClassifier), "network fit": ("dqn", DQNClassifier)}


def in_python(name: str, runs: int) -> list[dict]:
    """Our time includes encoding. XGBoost's leaves out counting n-grams and making flags sparse."""
    task = load_task(name)
    ours = [partial(kind().fit, task.X, task.y) for _, kind in MODELS.values()]
    median_seconds(*ours, runs=1)
    *warm, peer = median_seconds(*ours, partial(fit_xgboost, prepare(task)), runs=runs)
    return [result(row, name, own, peer, "s") for row, own in zip(MODELS, warm, strict=True)]


def as_command(name: str, runs: int) -> list[dict]:
    rows = task_file(name, "train")
    with tempfile.TemporaryDirectory() as folder:
        ours = [
            command(OURS, "train", rows, "-o", folder, "--model", m) for m, _ in MODELS.values()
        ]
        median_seconds(*ours, runs=1)
        *times, peer = median_seconds(*ours, command(PEER, "train", folder, rows), runs=runs)
    case = f"{name}, whole command"
    return [result(row, case, own, peer, "s") for row, own in zip(MODELS, times, strict=True)]


def run(quick: bool) -> list[dict]:
    runs = 1 if quick else 3
    rows = [row for name in TASKS for row in in_python(name, runs)]
    for name in MODELS:
        sums = [sum(row[side] for row in rows if row["row"] == name) for side in ("ours", "peer")]
        rows.append(result(name, "all tasks, warm", *sums, "s"))
    return rows + [row for name in LARGE for row in as_command(name, runs)]
