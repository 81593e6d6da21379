"""Operating points on NSL-KDD: the false-alarm budget, and abstention on attacks never seen."""

import os
from pathlib import Path

import numpy as np

from benchmarks.measuring import result
from benchmarks.tasks import load_task
from qtriage import FusionClassifier, ShardedClassifier, read

BUDGET = {"benign": "normal", "max_false_alarms": 0.001}


def run(quick: bool) -> list[dict]:
    return [*false_alarms(), *abstention()]


def false_alarms() -> list[dict]:
    """On a third of the training file, which is like the rest, and on the shifted test file."""
    task, rows = load_task("nsl-kdd"), []
    held = np.random.default_rng(0).random(len(task.y)) < 1 / 3
    sides = {"withheld rows": (task.X[held], task.y[held]), "test file": (task.X_test, task.y_test)}
    for name, model in (
        ("default", FusionClassifier(**BUDGET)),
        ("5 shards", ShardedClassifier(**BUDGET)),
    ):
        model.fit(task.X[~held], task.y[~held])
        for side, (X, y) in sides.items():
            alarms, case = model.predict(X) != "normal", f"budget 0.1%, {name}, {side}"
            rows.append(_share(f"{case}: false alarms", alarms[y == "normal"]))
            rows.append(_share(f"{case}: attacks caught", alarms[y != "normal"]))
    return rows


def abstention() -> list[dict]:
    """The task's files lack the attacks' names, so this reads the published ones."""
    if "QTRIAGE_DATA" not in os.environ:
        raise SystemExit("Set QTRIAGE_DATA to the folder that holds nsl-kdd/KDDTrain+.txt.")
    folder = Path(os.environ["QTRIAGE_DATA"]) / "nsl-kdd"
    train, test = (read(min(folder.glob(f"KDD{part}+.txt*"))) for part in ("Train", "Test"))
    model = FusionClassifier(abstain=True).fit(train.X, train.y)
    reviewed = model.review(test.X).astype(bool)
    passed = model.classes_[model.q_values(test.X).argmax(axis=1)] == "normal"
    names = test.others["attack"].to_numpy()
    new, normal = ~np.isin(names, train.others["attack"].unique()), names == "normal"
    by_name = [reviewed[names == name].mean() for name in np.unique(names[new])]
    case = f"{new.sum():,} rows of {len(by_name)} attacks that only the test file has"
    return [
        _share(f"{case}: sent to review", reviewed[new]),
        _share("the same, as a mean over the attacks", np.array(by_name)),
        _share("those rows passed as normal, without --abstain", passed[new]),
        _share("those rows passed as normal, with --abstain", (passed & ~reviewed)[new]),
        _share("test rows of known attacks sent to review", reviewed[~new & ~normal]),
        _share("normal test rows sent to review", reviewed[normal]),
    ]


def _share(case: str, rows: np.ndarray) -> dict:
    return result("decisions", case, 100 * float(rows.mean()), None, "%")
