"""Shards that were trained apart, and the vote that joins their verdicts."""

import numpy as np
import polars as pl
from msgspec import Struct

from qtriage.decision.policy import Policy
from qtriage.decision.scores import Scores, jointly
from qtriage.models.calibration import LEAST_PROBABILITY, softmax
from qtriage.models.cascade import Cascade, with_vote
from qtriage.models.protocol import Scorer
from qtriage.models.sharded.settings import Aggregation


class ShardedScorer(Struct, Scorer, frozen=True, tag="sharded"):
    shards: list[Scorer]
    counts: np.ndarray
    """(shards, classes): the weight of the training rows. A shard's say follows its total."""
    vote: Aggregation
    shard_rewards: list[np.ndarray | None]
    """Where each shard decides for itself, as in a majority vote, its rewards."""
    geometric: bool
    """How probabilities are pooled. One shard that doubts a class can sink its geometric mean."""
    cascade: Cascade | None = None

    def score(self, features: pl.DataFrame) -> Scores:
        if self.cascade is None:
            return self._vote(features, {})
        number = self.cascade.first
        first = self.shards[number].score(features)
        say = self.cascade.say(first.probabilities)
        # Another shard may know what this one has never seen.
        say[first.unseen | first.review.is_not_null().to_numpy()] = 1
        return with_vote(first, say, features, lambda own, rows: self._vote(rows, {number: own}))

    def _vote(self, features: pl.DataFrame, known: dict[int, Scores]) -> Scores:
        own = [
            Policy(rewards).apply(known.get(number) or shard.score(features), features)
            for number, (shard, rewards) in enumerate(
                zip(self.shards, self.shard_rewards, strict=True)
            )
        ]
        probabilities, values = [each.probabilities for each in own], [each.values for each in own]
        mean = self._geometric(probabilities) if self.geometric else self._mean(probabilities)
        if self.vote == "mean":
            return Scores(mean, self._mean(values), *jointly(own))
        votes = sum(each.argmax(axis=1)[:, None] == np.arange(mean.shape[1]) for each in values)
        # The probabilities count for under one vote: they only break ties.
        return Scores(mean, (votes + mean / 2) / len(self.shards), *jointly(own))

    def leaves(self) -> list[Scorer]:
        return [leaf for shard in self.shards for leaf in shard.leaves()]

    @property
    def shares(self) -> np.ndarray:
        return np.asarray(self.counts.sum(axis=1) / self.counts.sum())

    @property
    def say(self) -> tuple[np.ndarray, np.ndarray]:
        """Each shard's share in each class, and their sum."""
        say = self.shares[:, None] * (self.counts > 0)
        return say, say.sum(axis=0).clip(np.finfo(float).tiny)

    def _mean(self, scores: list[np.ndarray]) -> np.ndarray:
        return np.asarray(sum(share * own for share, own in zip(self.shares, scores, strict=True)))

    def _geometric(self, probabilities: list[np.ndarray]) -> np.ndarray:
        """It stays as sharp as the shards' held-out scores, on which the decision is fitted.

        A shard has no say on a class that it lacks, or it would rule that class out.
        """
        say, known = self.say
        logs = sum(
            own * np.log(p + LEAST_PROBABILITY) for own, p in zip(say, probabilities, strict=True)
        )
        return softmax(logs / known + np.log(known))


SCORER = ShardedScorer
