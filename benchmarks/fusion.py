"""The default fusion: its quality, against its own members too, and its time against XGBoost's."""

from functools import partial
from statistics import fmean

import numpy as np
from sklearn.metrics import recall_score

from benchmarks.measuring import median_seconds, result
from benchmarks.peers import fit_xgboost, prepare
from benchmarks.tasks import LARGE, SEEDS, TASKS, Task, load_task
from qtriage import FusionClassifier

_QUALITY, _MEMBERS = "fusion quality", "fusion members"


def run(quick: bool) -> list[dict]:
    return quality(SEEDS[:1] if quick else SEEDS) + times(1 if quick else 3)


def quality(seeds: range) -> list[dict]:
    rows, means = [], []
    for name in TASKS:
        scores, members, lost = zip(
            *(measure(load_task(name), seed) for seed in seeds), strict=True
        )
        means.append(fmean(scores))
        best = max(fmean(each[member] for each in members) for member in members[0])
        rows += [
            result(_QUALITY, name, means[-1], None, "macro-F1", "within 0.02 of the best peer"),
            result(_MEMBERS, f"{name}, against the best member", means[-1], best, "macro-F1"),
            result(_MEMBERS, f"{name}, classes lost", sum(lost), None, "classes"),
        ]
    return [*rows, result(_QUALITY, "mean", fmean(means), None, "macro-F1", "0.775 or more")]


def measure(task: Task, seed: int) -> tuple[float, dict[str, float], int]:
    """The fusion's score, its members', and how many classes only a member detects.

    A member decides in two ways: by its probabilities, and by those over the root of the counts.
    """
    model = FusionClassifier(random_state=seed).fit(task.X, task.y)
    counts = np.array(model.model_.counts, float)
    members = {
        f"{name}, {exponent}": model.classes_[(probabilities * counts**-exponent).argmax(axis=1)]
        for name, probabilities in model.member_probabilities(task.X_test).items()
        for exponent in (0, 0.5)
    }
    ours = model.predict(task.X_test)
    fused, *others = (
        recall_score(task.y_test, verdicts, labels=np.unique(task.y_test), average=None) > 0
        for verdicts in (ours, *members.values())
    )
    scores = {name: task.macro_f1(verdicts) for name, verdicts in members.items()}
    return task.macro_f1(ours), scores, int((np.any(others, axis=0) & ~fused).sum())


def times(runs: int) -> list[dict]:
    rows = []
    for name in LARGE:
        task = load_task(name)
        ours = partial(FusionClassifier().fit, task.X, task.y)
        ours()  # Starts the workers, and compiles.
        warm, peer = median_seconds(ours, partial(fit_xgboost, prepare(task)), runs=runs)
        rows.append(result("fusion time", name, warm, peer, "s", "a ratio of 0.25 or more"))
    return rows
