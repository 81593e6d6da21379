"""How often `drift` flags rows like the training rows, and whether it flags those that differ."""

import numpy as np
import polars as pl

from benchmarks.measuring import result
from benchmarks.tasks import TASKS, task_file
from benchmarks.timelines import apigraph_months
from qtriage import FusionClassifier, ShardedClassifier, drift, read

HOLDOUT_SIZES, DRAWS = (20, 100, 1000, None), 3
"""None is all the withheld rows: a quarter of the training file."""
TRAINING_SIZES = (300, 20_000)


def run(quick: bool) -> list[dict]:
    flags = [flag for task in TASKS[2:4] if quick for flag in false_flags(task)]
    flags += [flag for task in TASKS if not quick for flag in false_flags(task)]
    case = f"{len(flags)} random holdouts"
    rows = [result("drift", case, float(np.mean(flags)), None, "share flagged", "at most 0.05")]
    return rows + [
        result("drift", name, moved, None, "shifts", "1") for name, moved in true_cases()
    ]


def false_flags(task: str) -> list[bool]:
    """For a small and a large training set, and a sharded model of the large one."""
    data, generator, flags = read(task_file(task, "train")), np.random.default_rng(0), []
    withheld, rest = np.split(generator.permutation(len(data.y)), [len(data.y) // 4])
    small, large = (rest[:size] for size in TRAINING_SIZES)
    models = (FusionClassifier(), small), (FusionClassifier(), large), (ShardedClassifier(), large)
    for model, rows in models:
        model.fit(data.X[rows], data.y[rows])
        for size in HOLDOUT_SIZES:
            for _ in range(DRAWS if size else 1):
                holdout = generator.permutation(withheld)[:size]
                flags.append(drift(model, data.X[holdout])["drifted"].any())
    return flags


def true_cases() -> list[tuple[str, int]]:
    """How many of the columns, the verdicts and novelty have drifted."""
    train, test = (read(task_file("nsl-kdd", part)) for part in ("train", "test"))
    withheld = np.random.default_rng(0).random(len(train.y)) < 0.1
    flows = FusionClassifier().fit(train.X.filter(~withheld), train.y.filter(~withheld))
    like = train.X.filter(withheld)
    old, *months = apigraph_months((2015,))
    apps = FusionClassifier().fit(old.drop("label"), old["label"])
    found = {
        "nsl-kdd's test file": drift(flows, test.X),
        "apigraph's 2015": drift(apps, pl.concat(months)),
        "nsl-kdd, src_bytes in bits": drift(flows, like.with_columns(pl.col("src_bytes") * 8)),
        "nsl-kdd, duration in ms": drift(flows, like.with_columns(pl.col("duration") * 1000)),
    }
    return [(name, int(lines["drifted"].sum())) for name, lines in found.items()]
