import numpy as np
from msgspec import Struct

from qtriage.decision.scores import Scores, review_reasons
from qtriage.encoders.table import TableEncoder
from qtriage.models.calibration import softmax
from qtriage.models.protocol import Scorer


class CentroidScorer(Struct, Scorer, frozen=True, tag="centroids"):
    encoder: TableEncoder
    centroids: np.ndarray

    def score(self, features):
        rows, unseen, known_calls = self.encoder.encode(features)
        inputs = self.encoder.inputs(rows, np.arange(len(unseen)))
        probabilities = softmax(-((inputs[:, None] - self.centroids) ** 2).sum(axis=2))
        return Scores(
            probabilities, probabilities, unseen, review_reasons(known_calls, len(unseen))
        )


SCORER = CentroidScorer
