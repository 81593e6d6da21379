"""Shards that were trained apart, and the vote that joins their verdicts."""

from typing import Literal

import numpy as np
import polars as pl
from msgspec import Struct

from qtriage.models.calibration import softmax
from qtriage.models.fusion import FLOOR, FusionScorer, MemberScorer
from qtriage.models.scores import Scores, jointly

ShardScorer = MemberScorer | FusionScorer
Vote = Literal["mean", "majority"]


class ShardedScorer(Struct, frozen=True, tag="sharded"):
    shards: list[ShardScorer]
    counts: np.ndarray
    """(shards, classes): the weight of the training rows. A shard's say follows its total."""
    vote: Vote
    rewards: np.ndarray | None
    """Turns pooled probabilities into values. Without it, the shards' values are averaged."""
    geometric: bool
    """How probabilities are pooled. One shard that doubts a class can sink its geometric mean."""

    def score(self, features: pl.DataFrame) -> Scores:
        probabilities, values, unseen, reviews = zip(
            *(shard.score(features) for shard in self.shards), strict=True
        )
        mean = self._geometric(probabilities) if self.geometric else self._mean(probabilities)
        if self.vote == "majority":
            classes = np.arange(mean.shape[1])
            votes = sum(own.argmax(axis=1)[:, None] == classes for own in values)
            joint = (votes + mean / 2) / len(self.shards)  # Under one vote: it only breaks ties.
        else:
            joint = self._mean(values) if self.rewards is None else mean @ self.rewards
        return Scores(mean, joint, *jointly(unseen, reviews))

    @property
    def shares(self) -> np.ndarray:
        return np.asarray(self.counts.sum(axis=1) / self.counts.sum())

    @property
    def say(self) -> tuple[np.ndarray, np.ndarray]:
        """Each shard's share in each class, and their sum."""
        say = self.shares[:, None] * (self.counts > 0)
        return say, say.sum(axis=0).clip(np.finfo(float).tiny)

    def _mean(self, scores: tuple[np.ndarray, ...]) -> np.ndarray:
        return np.asarray(sum(share * own for share, own in zip(self.shares, scores, strict=True)))

    def _geometric(self, probabilities: tuple[np.ndarray, ...]) -> np.ndarray:
        """It stays as sharp as the shards' held-out scores, on which the decision is fitted.

        A shard has no say on a class that it lacks, or it would rule that class out.
        """
        say, known = self.say
        logs = sum(own * np.log(p + FLOOR) for own, p in zip(say, probabilities, strict=True))
        return softmax(logs / known + np.log(known))
