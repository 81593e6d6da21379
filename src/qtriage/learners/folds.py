"""Fitting learners once for each fold, so that every row gets opinions that never saw it."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np
from msgspec.structs import replace

from qtriage.encoders.hashing import mix
from qtriage.learners.examples import Examples, Learner, Progress
from qtriage.models.fusion import MemberScorer, ask
from qtriage.workers import run_calls


class CrossFitted(NamedTuple):
    scorers: list[MemberScorer]
    opinions: np.ndarray
    """(voters, rows, classes). With one fold, they are in-sample."""
    notes: list[str]


def fold_numbers(labels: np.ndarray, folds: int) -> np.ndarray:
    """Each class is dealt round the folds, in the order in which its rows stand."""
    return np.asarray(np.argsort(np.argsort(labels, kind="stable")) % min(folds, len(labels)))


def cross_fit(
    learners: Sequence[Learner],
    examples: Examples,
    folds: int,
    *,
    stages: int = 1,
    seed: int = 0,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> list[CrossFitted]:
    """`examples` stand in the order of their keys. All fits run side by side."""
    numbers = fold_numbers(examples.labels, folds)
    held = [numbers == fold for fold in range(numbers.max() + 1)]
    calls = [
        partial(_fit_fold, _reseeded(learner, seed, place, fold), examples, rows, stages)
        for place, learner in enumerate(learners)
        for fold, rows in enumerate(held)
    ]
    fits: dict[int, CrossFitted] = {}
    for position, fit in run_calls(calls, jobs):
        fits[position] = fit
        if progress:
            progress(len(fits), len(calls))
    places = np.argsort(np.argsort(numbers, kind="stable"))
    return [
        _gathered([fits[first + fold] for fold in range(len(held))], places)
        for first in range(0, len(calls), len(held))
    ]


def _reseeded(learner: Any, *salts: int) -> Learner:
    """Folds that differ in their seeds as well as their rows gain more from being averaged."""
    seed = np.array([learner.seed], np.uint64)
    for salt in salts:
        seed = mix(seed, salt)
    return cast(Learner, replace(learner, seed=int(seed[0] >> 1)))


def _fit_fold(learner: Learner, examples: Examples, held: np.ndarray, stages: int) -> CrossFitted:
    fitted = learner.fit(examples if held.all() else examples.take(np.flatnonzero(~held)))
    scorer = cast(MemberScorer, fitted.scorer)
    opinions = ask(scorer, examples.features.filter(held), stages)
    return CrossFitted([scorer], opinions.probabilities, fitted.notes)


def _gathered(fits: list[CrossFitted], places: np.ndarray) -> CrossFitted:
    opinions = np.concatenate([fit.opinions for fit in fits], axis=1)[:, places]
    return CrossFitted([fit.scorers[0] for fit in fits], opinions, fits[0].notes)
