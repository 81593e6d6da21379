"""Every row has the one class."""

import numpy as np
import polars as pl
from msgspec import Struct

from qtriage.decision.scores import Scores, review_reasons
from qtriage.encoders.table import TableEncoder
from qtriage.models.protocol import Scorer


class OneClassScorer(Struct, Scorer, frozen=True, tag="one-class"):
    encoder: TableEncoder
    """It knows the categories and calls that training saw."""

    def score(self, features: pl.DataFrame) -> Scores:
        _, unseen, known_calls = self.encoder.encode(features)
        certain = np.ones((features.height, 1))
        return Scores(certain, certain, unseen, review_reasons(known_calls, features.height))


SCORER = OneClassScorer
