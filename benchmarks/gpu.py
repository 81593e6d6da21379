"""A warm fit with `device="cuda"` beside the same fit on that machine's processor."""

from functools import partial

import jax

from benchmarks.measuring import median_seconds, result
from benchmarks.tasks import load_task
from qtriage import DQNClassifier

CASES = {
    "nsl-kdd, the default network": ("nsl-kdd", {}),
    "oliveira, the default network": ("oliveira", {}),
    "oliveira, SINNER for 3,000 steps": ("oliveira", {"preset": "sinner", "steps": 3000}),
}


def run(quick: bool) -> list[dict]:
    if jax.default_backend() != "gpu":
        return []
    rows = []
    for case, (name, settings) in CASES.items():
        task = load_task(name)
        models = [DQNClassifier(device=device, **settings) for device in ("cuda", "cpu")]
        fits = [partial(model.fit, task.X, task.y) for model in models]
        rows.append(result("gpu", f"{case}, first fit", *median_seconds(*fits, runs=1), "s"))
        rows.append(result("gpu", case, *median_seconds(*fits, runs=1 if quick else 3), "s"))
        scores = (task.macro_f1(model.predict(task.X_test)) for model in models)
        rows.append(result("gpu", case, *scores, "macro-F1"))
    return rows
