"""Another library's fitted classifier. It scores like ours, but only pickle could save it."""

from typing import Any

import numpy as np
import polars as pl
from msgspec import Struct

from qtriage.decision.scores import Scores, review_reasons
from qtriage.encoders.table import TableEncoder
from qtriage.models.calibration import softmax
from qtriage.models.protocol import Scorer
from qtriage.qlearning.states import EncodedRows


class ForeignScorer(Struct, Scorer, frozen=True, tag="scikit-learn"):
    encoder: TableEncoder
    estimator: Any
    """Fitted on class numbers."""
    classes: int

    def score(self, features: pl.DataFrame) -> Scores:
        rows, unseen, known_calls = self.encoder.encode(features)
        probabilities = np.zeros((len(unseen), self.classes))
        if len(unseen):
            inputs = foreign_inputs(self.encoder, rows)
            probabilities[:, self.estimator.classes_] = _probabilities(self.estimator, inputs)
        review = review_reasons(known_calls, len(unseen))
        return Scores(probabilities, probabilities, unseen, review)


def foreign_inputs(encoder: TableEncoder, rows: EncodedRows) -> np.ndarray:
    """The numbers unscaled, the categories one-hot, and then the sparse inputs."""
    inputs = encoder.inputs(rows, np.arange(len(rows.dense)))
    if encoder.expansion is None:
        return np.asarray(inputs)
    padding = np.isnan(encoder.expansion.match) & (encoder.expansion.slope == 0)
    return np.asarray(np.delete(inputs, np.flatnonzero(padding), axis=1))


def _probabilities(estimator: Any, inputs: np.ndarray) -> np.ndarray:
    if hasattr(estimator, "predict_proba"):
        return np.asarray(estimator.predict_proba(inputs))
    if not hasattr(estimator, "decision_function"):
        return np.asarray(estimator.predict(inputs)[:, None] == estimator.classes_)
    margins = estimator.decision_function(inputs)
    return softmax(margins if margins.ndim == 2 else np.column_stack([0 * margins, margins]))
