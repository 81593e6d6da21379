"""What five shards cost in macro-F1, against the same DQN unsharded."""

from statistics import fmean

from benchmarks.measuring import result
from benchmarks.tasks import SEEDS, TASKS, load_task
from qtriage import DQNClassifier, ShardedClassifier


def run(quick: bool) -> list[dict]:
    tasks, seeds = (("mlran",), SEEDS[:1]) if quick else (TASKS, SEEDS[:3])
    scores = {
        name: [_score(name, kind, seeds) for kind in (ShardedClassifier, DQNClassifier)]
        for name in tasks
    }
    rows = [result("sharding", name, *pair, "macro-F1") for name, pair in scores.items()]
    means = map(fmean, zip(*scores.values(), strict=True))
    return [*rows, result("sharding", "mean", *means, "macro-F1", "at most 0.01 under the peer")]


def _score(name: str, kind: type, seeds: range) -> float:
    task = load_task(name)
    models = (kind(random_state=seed).fit(task.X, task.y) for seed in seeds)
    return fmean(task.macro_f1(model.predict(task.X_test)) for model in models)
