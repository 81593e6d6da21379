"""What every scorer returns."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

REVIEW = "review"
"""The verdict of a row that needs an analyst."""
LEAST_KNOWN_CALLS = 0.5
_REASONS = pl.Series("review", [None, "no calls", "under half of its calls are known to the model"])


class Scores(NamedTuple):
    probabilities: np.ndarray
    """(rows, classes), under the class mix of the training rows."""
    values: np.ndarray
    """(rows, classes): the expected reward of each verdict. The largest is the decision."""
    unseen: np.ndarray
    """Which rows have a category or a call that the model does not know."""
    review: pl.Series
    """Why a row needs an analyst rather than a verdict; null for the others."""

    @classmethod
    def concatenate(cls, parts: list["Scores"]) -> "Scores":
        probabilities, values, unseen, review = zip(*parts, strict=True)
        arrays = (np.concatenate(array) for array in (probabilities, values, unseen))
        return cls._make((*arrays, pl.concat(review)))


def jointly(
    unseen: Sequence[np.ndarray], reviews: Sequence[pl.Series]
) -> tuple[np.ndarray, pl.Series]:
    """The doubts of several scorers as one model's: what one of them has seen, it has seen."""
    if reviews[0].null_count() == len(reviews[0]):
        return np.all(unseen, axis=0), reviews[0]
    scored = np.any([reasons.is_null().to_numpy() for reasons in reviews], axis=0)
    return np.all(unseen, axis=0), reviews[0].set(pl.Series(scored), None)


def review_reasons(known_calls: np.ndarray | None, height: int) -> pl.Series:
    """A trace that the model cannot read must not be given a family."""
    if known_calls is None:
        return _REASONS.new_from_index(0, height)
    return _REASONS.gather(np.isnan(known_calls) + 2 * (known_calls < LEAST_KNOWN_CALLS))
