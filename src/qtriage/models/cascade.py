"""One voter scores every row, and the others only those on which it is unsure."""

from collections.abc import Callable

import numpy as np
import polars as pl
from msgspec import Struct

from qtriage.decision.scores import Scores
from qtriage.qlearning.rewards import power

SURE_DOUBT, FULL_DOUBT = 0.02, 0.05
_DOUBT_EXPONENT = 0.25

Vote = Callable[[Scores, pl.DataFrame], Scores]
"""From the first voter's scores of some rows, and their features, to the scores of all voters."""


class Cascade(Struct, frozen=True):
    first: int
    class_weights: np.ndarray
    """Under which its doubt is measured, so that a faint sign of a rare class counts."""

    @classmethod
    def of(cls, first: int, counts: np.ndarray) -> "Cascade":
        return cls(first, power(counts, _DOUBT_EXPONENT).diagonal().copy())

    def say(self, probabilities: np.ndarray) -> np.ndarray:
        """(rows, 1): the vote's share in each row's result. It rises with the doubt to 1."""
        weighted = np.ascontiguousarray(probabilities.T) * self.class_weights[:, None]
        doubt = 1 - weighted.max(axis=0) / weighted.sum(axis=0)
        return np.asarray(((doubt - SURE_DOUBT) / (FULL_DOUBT - SURE_DOUBT)).clip(0, 1)[:, None])

    def blend(self, first: np.ndarray, voted: np.ndarray) -> np.ndarray:
        return np.asarray(first + self.say(first) * (voted - first))


def with_vote(first: Scores, say: np.ndarray, features: pl.DataFrame, vote: Vote) -> Scores:
    """The first voter's scores, moved towards the vote's as far as each row's `say`."""
    unsure = np.flatnonzero(say)
    if not len(unsure):
        return first._replace(values=first.probabilities)
    own = Scores._make(part[unsure] for part in first)
    voted = vote(own, features if len(unsure) == features.height else features[unsure])
    probabilities, unseen = first.probabilities.copy(), first.unseen.copy()
    probabilities[unsure] += say[unsure] * (voted.probabilities - own.probabilities)
    unseen[unsure] = voted.unseen
    review = first.review.clone().scatter(unsure, voted.review)
    return Scores(probabilities, probabilities, unseen, review)
