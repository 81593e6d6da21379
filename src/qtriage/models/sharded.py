"""Shards that were trained apart, and the vote that joins their verdicts."""

from typing import Literal

import numpy as np
import polars as pl
from msgspec import Struct

from qtriage.models.fusion import FusionScorer, MemberScorer
from qtriage.models.scores import Scores

ShardScorer = MemberScorer | FusionScorer
Vote = Literal["mean", "majority"]


class ShardedScorer(Struct, frozen=True, tag="sharded"):
    shards: list[ShardScorer]
    shares: list[float]
    """Each shard's part of the training rows, and so of a mean."""
    vote: Vote
    rewards: np.ndarray | None
    """Turns the mean probabilities into values. Without it, the shards' values are averaged."""

    def score(self, features: pl.DataFrame) -> Scores:
        probabilities, values, unseen, reviews = zip(
            *(shard.score(features) for shard in self.shards), strict=True
        )
        mean = self._mean(probabilities)
        if self.vote == "majority":
            classes = np.arange(mean.shape[1])
            votes = sum(own.argmax(axis=1)[:, None] == classes for own in values)
            joint = (votes + mean / 2) / len(self.shards)  # Under one vote: it only breaks ties.
        else:
            joint = self._mean(values) if self.rewards is None else mean @ self.rewards
        # What one shard has seen, the model has seen.
        scored = np.any([reasons.is_null().to_numpy() for reasons in reviews], axis=0)
        return Scores(mean, joint, np.all(unseen, axis=0), reviews[0].set(pl.Series(scored), None))

    def _mean(self, scores: tuple[np.ndarray, ...]) -> np.ndarray:
        return np.asarray(sum(share * own for share, own in zip(self.shares, scores, strict=True)))
