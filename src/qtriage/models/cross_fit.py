"""Fitting learners so that rows get scores that never saw them: on folds, or on one holdout."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from qtriage.data.examples import Examples
from qtriage.data.sampling import MAX_ROWS, within_budget
from qtriage.decision.scores import HeldOut
from qtriage.models.protocol import Fitted, Learner
from qtriage.progress import Progress
from qtriage.workers import run_all, run_in_threads

FOLDS = 3


class CrossFitted(NamedTuple):
    fits: list[Fitted]
    probabilities: np.ndarray
    """(stages, rows, classes), out of fold. With one fold, they are in-sample."""


def fold_numbers(labels: np.ndarray, folds: int) -> np.ndarray:
    """Each class is dealt round the folds, in the order in which its rows stand."""
    return np.asarray(np.argsort(np.argsort(labels, kind="stable")) % min(folds, len(labels)))


def cross_fit(
    learners: Sequence[Learner],
    examples: Examples,
    folds: int,
    *,
    stages: int = 1,
    seed: int | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> list[CrossFitted]:
    """`examples` stand in the order of their keys. All fits run side by side.

    With a `seed`, folds differ in their seeds too, and so gain more from being averaged.
    """
    numbers = fold_numbers(examples.labels, folds)
    held = [numbers == fold for fold in range(numbers.max() + 1)]

    def reseeded(learner: Learner, *salts: int) -> Learner:
        return learner if seed is None else learner.reseeded(seed, *salts)

    calls = [
        partial(reseeded(learner, place, fold).fit_without, examples, rows, stages)
        for place, learner in enumerate(learners)
        for fold, rows in enumerate(held)
    ]
    results = run_all(calls, jobs, progress, len(calls))
    places, crossed = np.argsort(np.argsort(numbers, kind="stable")), []
    for first in range(0, len(calls), len(held)):
        fits, probabilities = zip(*results[first : first + len(held)], strict=True)
        crossed.append(CrossFitted(list(fits), np.concatenate(probabilities, axis=1)[:, places]))
    return crossed


def fit_side_by_side(
    learners: Sequence[Learner],
    examples: Examples,
    held: np.ndarray,
    *,
    stages: int = 1,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> list[CrossFitted]:
    """Fit each learner once. The probabilities are those of the `held` rows."""
    calls = [partial(learner.fit_holding_out, examples, held, stages) for learner in learners]
    return [CrossFitted([fit], scores) for fit, scores in run_in_threads(calls, jobs, progress)]


def out_of_fold(learner: Learner, examples: Examples) -> HeldOut | None:
    """Each row's probabilities from a model of the other folds."""
    examples, _ = within_budget(examples, 0, MAX_ROWS)
    if len(examples) < FOLDS:
        return None
    (crossed,) = cross_fit([learner], examples, FOLDS, jobs=learner.jobs)
    return HeldOut.of(examples, crossed.probabilities[0])
