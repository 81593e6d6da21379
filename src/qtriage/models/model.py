"""A model: all that is needed to go from cells to scores."""

from typing import Any

import polars as pl
from msgspec import Struct

from qtriage.models.dqn import DQNScorer
from qtriage.models.foreign import ForeignScorer
from qtriage.models.fusion import FusionScorer
from qtriage.models.scores import Scores
from qtriage.models.sharded import ShardedScorer
from qtriage.models.source import Source
from qtriage.models.trees import TreeScorer
from qtriage.schema.columns import Schema
from qtriage.schema.conform import conform

Label = str | int | float | bool
Scorer = DQNScorer | FusionScorer | TreeScorer | ForeignScorer | ShardedScorer

CHUNK_ROWS = 65_536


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
    source: Source = Source()

    def score(self, cells: pl.DataFrame) -> Scores:
        """Score any table that has the model's feature columns."""
        features = conform(cells, self.schema)
        chunks = list(features.iter_slices(CHUNK_ROWS)) or [features]
        return Scores.concatenate([self.scorer.score(chunk) for chunk in chunks])
