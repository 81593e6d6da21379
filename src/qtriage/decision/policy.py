"""An operating point once it is fitted: what a model keeps, and applies to every score."""

import numpy as np
import polars as pl
from msgspec import Struct

from qtriage.decision.alarms import Alarm
from qtriage.decision.novelty import Novelty

UNSURE, STRANGE = "the model is unsure", "unlike any training data"


class Abstention(Struct, frozen=True):
    least_confidence: float
    """A row whose likeliest class has a lower probability is unsure."""
    novelties: list[Novelty]
    """One for each shard."""

    def reasons(self, probabilities: np.ndarray, features: pl.DataFrame) -> pl.Series:
        """Why each row goes to review; null for the others."""
        distances = sum(novelty.distances(features) for novelty in self.novelties)
        unsure = probabilities.max(axis=1) < self.least_confidence
        codes = np.where(distances > len(self.novelties), 2, unsure)
        return pl.Series("review", [None, UNSURE, STRANGE]).gather(codes)


class Policy(Struct, frozen=True):
    rewards: np.ndarray | None = None
    """Minus the user's costs, in place of the learner's own rewards."""
    alarm: Alarm | None = None
    abstention: Abstention | None = None

    def values(self, probabilities: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The value of each verdict. The largest is the decision."""
        values = values if self.rewards is None else probabilities @ self.rewards
        return self.alarm.values(probabilities, values) if self.alarm else values
