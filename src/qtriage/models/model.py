"""A model: all that is needed to go from cells to scores."""

from concurrent.futures import ThreadPoolExecutor
from threading import Lock
from typing import Any

import polars as pl
from msgspec import Struct

from qtriage.decision.policy import Policy
from qtriage.models.dqn import DQNScorer
from qtriage.models.foreign import ForeignScorer
from qtriage.models.fusion import FusionScorer, MemberScorer
from qtriage.models.origin import Origin
from qtriage.models.profile import Profile
from qtriage.models.scores import Scores
from qtriage.models.sharded import ShardedScorer
from qtriage.models.trees import TreeScorer
from qtriage.schema.columns import Schema
from qtriage.schema.conform import conform

Label = str | int | float | bool
Scorer = DQNScorer | FusionScorer | TreeScorer | ForeignScorer | ShardedScorer

CHUNK_ROWS = 16_384
_SHARING_CORES = Lock()
"""BLAS has one setting for the process, and overlapping callers would restore each other's."""


class Model(Struct, frozen=True):
    classes: list[Label]
    """Sorted. Scores have one column for each."""
    counts: list[int]
    """The training rows of each class."""
    schema: Schema
    settings: dict[str, Any]
    """What the learner was asked for: its ``model``, ``preset``, ``seed`` and other settings."""
    scorer: Scorer
    notes: list[str] = []
    """What training has to tell the user."""
    source: Origin = Origin()
    profiles: list[Profile] = []
    """What the training rows looked like: one for each shard."""
    policy: Policy | None = None

    def score(self, cells: pl.DataFrame) -> Scores:
        """Score any table that has the model's feature columns."""
        return self.score_features(conform(cells, self.schema))

    def score_features(self, features: pl.DataFrame) -> Scores:
        """Score conformed features, and apply the operating point."""
        if features.height > CHUNK_ROWS:
            return self._score_in_chunks(features)
        probabilities, values, unseen, review = self.scorer.score(features)
        if self.policy:
            values = self.policy.values(probabilities, values)
        if self.policy and self.policy.abstention:
            review = review.fill_null(self.policy.abstention.reasons(probabilities, features))
        return Scores(probabilities, values, unseen, review)

    def _score_in_chunks(self, features: pl.DataFrame) -> Scores:
        """Side by side. BLAS's own threads would share only the matrix products."""
        from threadpoolctl import threadpool_limits

        with (
            _SHARING_CORES,
            threadpool_limits(1, "blas"),
            ThreadPoolExecutor(pl.thread_pool_size()) as pool,
        ):
            chunks = features.iter_slices(CHUNK_ROWS)
            return Scores.concatenate(list(pool.map(self.score_features, chunks)))


def members(scorer: Scorer) -> list[MemberScorer]:
    """The scorers that read the features themselves: those of every shard, member and fold."""
    if isinstance(scorer, ShardedScorer):
        return [member for shard in scorer.shards for member in members(shard)]
    if isinstance(scorer, FusionScorer):
        return [fold for member in scorer.ensemble.members for fold in member.folds]
    return [scorer]
