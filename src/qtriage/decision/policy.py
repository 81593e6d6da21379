"""The decision once it is fitted: what a model keeps, and applies to every score."""

import numpy as np
import polars as pl
from msgspec import Struct

from qtriage.decision.alarms import Alarm
from qtriage.decision.novelty import STRANGE_SURPRISE, Novelty, mean_surprise
from qtriage.decision.scores import Scores

UNSURE, STRANGE = "the model is unsure", "unlike any training data"


class Abstention(Struct, frozen=True):
    least_confidence: float
    """A row whose likeliest class has a lower probability is unsure."""

    def reasons(self, probabilities: np.ndarray, surprises: np.ndarray) -> pl.Series:
        """Why each row goes to review; null for the others."""
        unsure = probabilities.max(axis=1) < self.least_confidence
        codes = np.where(surprises > STRANGE_SURPRISE, 2, unsure)
        return pl.Series("review", [None, UNSURE, STRANGE]).gather(codes)


class Policy(Struct, frozen=True):
    rewards: np.ndarray | None = None
    """``rewards[label, verdict]``: class weights, or minus the costs. None lets Q-values decide."""
    alarm: Alarm | None = None
    abstention: Abstention | None = None
    novelties: list[Novelty] = []
    """One for each shard that has rows enough."""

    def apply(self, scores: Scores, features: pl.DataFrame) -> Scores:
        """With the value of each verdict, and the reasons for review."""
        probabilities, values, unseen, review = scores
        if self.rewards is not None:
            values = probabilities @ self.rewards
        if self.alarm:
            values = self.alarm.values(probabilities, values)
        if self.abstention:
            surprises = mean_surprise(self.novelties, features, probabilities)
            review = review.fill_null(self.abstention.reasons(probabilities, surprises))
        return Scores(probabilities, values, unseen, review)
