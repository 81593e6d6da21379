"""The monthly loop: score the month, label a few of its rows, and train on the old and the new."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import cache

import numpy as np
import polars as pl
from scipy.sparse import csr_matrix
from sklearn.metrics import f1_score
from xgboost import XGBClassifier

from benchmarks.measuring import result
from benchmarks.timelines import apigraph_months, mlran_families
from qtriage import FusionClassifier, suggest

YEARS, BUDGETS, TARGET_BUDGET = (2013, 2014, 2015), (50, 200), 50
FAMILY_PERIODS, FAMILY_BUDGET, SEEDS = 7, 10, 3

Step = Callable[[pl.DataFrame, pl.DataFrame, int, int], tuple[np.ndarray, np.ndarray]]
"""From the labelled rows, a period's rows, a budget and a seed: verdicts, and the rows to label."""


def run(quick: bool) -> list[dict]:
    years, rows = YEARS[:1] if quick else YEARS, []
    for budget in [TARGET_BUDGET] if quick else BUDGETS:
        seeds = range(SEEDS if budget == TARGET_BUDGET and not quick else 1)
        own = np.mean([monthly_f1(ours, budget, years, seed) for seed in seeds])
        scores = [own, np.mean(monthly_f1(most_unsure, budget, years))]
        target = "0.906" if budget == TARGET_BUDGET else ""
        rows.append(result("labelling", f"apigraph, {budget} a month", *scores, "F1", target))
    for name, peer in ("most unsure", most_unsure), ("random", at_random):
        scores = [family_f1(step, 1 if quick else SEEDS) for step in (ours, peer)]
        rows.append(result("labelling", f"MLRan's families; {name}", *scores, "macro-F1"))
    return rows


def monthly_f1(
    step: Step, budget: int, years: tuple[int, ...] = YEARS, seed: int = 0
) -> list[float]:
    months = loop(step, apigraph_months(years), budget, seed)
    return [f1_score(labels, verdicts, pos_label="malware") for labels, verdicts in months]


@cache
def family_f1(step: Step, seeds: int) -> float:
    """The earlier half trains. The first period is left out of the score: it has no new label."""
    rows = mlran_families()
    half = rows.height // 2
    periods = [rows[:half], *rows[half:].iter_slices(-(-(rows.height - half) // FAMILY_PERIODS))]
    scores = [
        f1_score(labels, verdicts, average="macro", labels=np.unique(labels))
        for seed in range(seeds)
        for labels, verdicts in list(loop(step, periods, FAMILY_BUDGET, seed))[1:]
    ]
    return float(np.mean(scores))


def loop(
    step: Step, periods: Sequence[pl.DataFrame], budget: int, seed: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each later period's labels, and its verdicts from before any of them was known."""
    known = periods[0]
    for period in periods[1:]:
        verdicts, chosen = step(known, period.drop("label"), budget, seed)
        yield period["label"].to_numpy(), verdicts
        known = pl.concat([known, period[chosen]], rechunk=True)


def ours(known: pl.DataFrame, new: pl.DataFrame, budget: int, seed: int) -> tuple:
    model = FusionClassifier(random_state=seed).fit(known.drop("label"), known["label"])
    with warnings.catch_warnings(action="ignore"):
        return model.predict(new), suggest(model, new, budget=budget)["row"].to_numpy() - 1


def most_unsure(known: pl.DataFrame, new: pl.DataFrame, budget: int, seed: int) -> tuple:
    verdicts, probabilities = _xgboost(known, new)
    return verdicts, np.argsort(probabilities.max(axis=1), kind="stable")[:budget]


def at_random(known: pl.DataFrame, new: pl.DataFrame, budget: int, seed: int) -> tuple:
    generator = np.random.default_rng([seed, known.height])
    return _xgboost(known, new)[0], generator.choice(new.height, budget, replace=False)


def _xgboost(known: pl.DataFrame, new: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    classes, y = np.unique(known["label"].to_numpy(), return_inverse=True)
    X, X_new = (
        csr_matrix(rows.to_numpy(), dtype=np.float32) for rows in (known.drop("label"), new)
    )
    probabilities = XGBClassifier().fit(X, y).predict_proba(X_new)
    return classes[probabilities.argmax(axis=1)], probabilities
