"""What a model hands to the decision."""

from collections.abc import Container, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from qtriage.data.examples import Examples

REVIEW = "review"
"""The verdict of a row that needs an analyst."""
LEAST_KNOWN_CALLS = 0.5
NO_CALLS, UNKNOWN_CALLS = "no calls", "under half of its calls are known to the model"
_REASONS = pl.Series("review", [None, NO_CALLS, UNKNOWN_CALLS])


def review_verdict(classes: Container[object]) -> str:
    """`review`, unless a class has that name.

    >>> review_verdict(["benign", "scan"]), review_verdict(["benign", "review"])
    ('review', 'review_')
    """
    verdict = REVIEW
    while verdict in classes:
        verdict += "_"
    return verdict


class Scores(NamedTuple):
    probabilities: np.ndarray
    """(rows, classes), under the class mix of the training rows."""
    values: np.ndarray
    """(rows, classes): the Q-value of each verdict, of which the largest is the decision.

    A scorer that learns no Q-values gives its probabilities, and the policy puts a reward on them.
    """
    unseen: np.ndarray
    """Which rows have a category or a call that the model does not know."""
    review: pl.Series
    """Why a row needs an analyst rather than a verdict; null for the others."""

    @classmethod
    def concatenate(cls, parts: list["Scores"]) -> "Scores":
        probabilities, values, unseen, review = zip(*parts, strict=True)
        arrays = (np.concatenate(array) for array in (probabilities, values, unseen))
        return cls._make((*arrays, pl.concat(review)))


class HeldOut(NamedTuple):
    """Scores of rows that training did not learn from, on which a decision can be fitted."""

    probabilities: np.ndarray
    labels: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, examples: Examples, probabilities: np.ndarray) -> "HeldOut":
        return cls(probabilities, examples.labels, examples.weights)


def jointly(parts: Sequence[Any]) -> tuple[np.ndarray, pl.Series]:
    """The `unseen` and `review` of several scorers as one's: what one has seen, it has seen."""
    unseen, review = np.all([part.unseen for part in parts], axis=0), parts[0].review
    if review.null_count() == len(review):
        return unseen, review
    scored = np.any([part.review.is_null().to_numpy() for part in parts], axis=0)
    return unseen, review.set(pl.Series(scored), None)


def review_reasons(known_calls: np.ndarray | None, height: int) -> pl.Series:
    """A trace that the model cannot read must not be given a family."""
    if known_calls is None:
        return _REASONS.new_from_index(0, height)
    return _REASONS.gather(np.isnan(known_calls) + 2 * (known_calls < LEAST_KNOWN_CALLS))
