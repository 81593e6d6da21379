"""A model: all that is needed to go from features to verdicts."""

from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from msgspec import Struct

from qtriage.blas import one_blas_thread
from qtriage.cores import map_in_threads
from qtriage.data.examples import Label
from qtriage.data.origin import Origin
from qtriage.data.profile import Profile
from qtriage.decision.basis import Basis
from qtriage.decision.novelty import Novelty, as_rank, mean_surprise
from qtriage.decision.policy import Policy
from qtriage.decision.scores import Scores
from qtriage.errors import ModelError
from qtriage.models.familiarity import Familiarity
from qtriage.models.protocol import Scorer
from qtriage.schema.columns import Schema

CHUNK_ROWS = 16_384
_PROBABILITIES_AT_ONCE, _SHARED_BY_LEAVES = 2**21, 4


class Model(Struct, frozen=True, dict=True, kw_only=True):
    classes: list[Label]
    """Sorted. Scores have one column for each."""
    counts: list[int]
    """The training rows of each class."""
    schema: Schema
    settings: dict[str, Any]
    """Its specification, as JSON values."""
    scorer: Scorer
    policy: Policy
    notes: list[str]
    """What training has to tell the user."""
    origin: Origin
    profiles: list[Profile]
    """What the training rows looked like: one for each shard."""
    basis: Basis | None = None

    @cached_property
    def class_names(self) -> pl.Series:
        return pl.Series([str(name) for name in self.classes])

    @cached_property
    def familiarity(self) -> Familiarity:
        return Familiarity.of(self.scorer.encoders(), self.profiles, sum(self.counts))

    @cached_property
    def rows_at_once(self) -> int:
        """As many as bound the memory, in which each leaf has a score for each row and class."""
        copies = max(1, len(self.scorer.leaves()) // _SHARED_BY_LEAVES)
        return max(1, _PROBABILITIES_AT_ONCE // (len(self.classes) * copies))

    def score(self, features: pl.DataFrame) -> Scores:
        """Score conformed features, and decide."""
        if features.height > CHUNK_ROWS:
            return self._score_in_chunks(features)
        return self.policy.apply(self.scorer.score(features), features)

    def novelty(self, features: pl.DataFrame, probabilities: np.ndarray) -> np.ndarray:
        """Each row's rank among held-out training rows, from 0 up to 1 for the least like them."""
        return as_rank(mean_surprise(self.novelties(), features, probabilities))

    def novelties(self) -> list[Novelty]:
        """One for each shard. Raises ModelError where there is none."""
        if not self.has_novelty:
            raise ModelError(
                "This model cannot tell how new a row is. If it, or each of its shards, had under "
                "a dozen different rows, it needs more. If not, it was saved in format 1. Train it "
                "again, which the next forget or add does for a sharded model."
            )
        return self.policy.novelties

    @property
    def has_novelty(self) -> bool:
        return any(novelty.space.spherical for novelty in self.policy.novelties)

    def _score_in_chunks(self, features: pl.DataFrame) -> Scores:
        chunks = list(features.iter_slices(CHUNK_ROWS))
        with one_blas_thread():
            return Scores.concatenate(map_in_threads(self.score, chunks))
