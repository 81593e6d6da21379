"""A trained Q-network with its encoder and calibration."""

import numpy as np
import polars as pl
from msgspec import Struct
from numpy.typing import DTypeLike

from qtriage.decision.scores import Scores, review_reasons
from qtriage.encoders.table import TableEncoder
from qtriage.models.calibration import Calibration
from qtriage.models.protocol import Scorer
from qtriage.qlearning.lookup import with_lookup
from qtriage.qlearning.network import Architecture, Weights, forward
from qtriage.qlearning.states import EncodedRows, SparseShape, states

CACHED_INPUTS = 2**19
"""Inputs in one forward pass: few enough that a batch stays in the processor's cache."""
DOUBLE_PRECISION_ROWS = 1024
"""The last bits of a float32 product depend on a row's place in it. Up to this many rows are
scored in float64, which hides that; for more, halving the time matters more than 1e-6."""


class Network(Struct, frozen=True):
    encoder: TableEncoder
    architecture: Architecture
    weights: dict[str, np.ndarray]

    def outputs(
        self, rows: EncodedRows, chosen: np.ndarray | None = None, dtype: DTypeLike = np.float32
    ) -> np.ndarray:
        """The outputs for the `chosen` row numbers, or for all rows."""
        chosen = np.arange(len(rows.dense)) if chosen is None else chosen
        width, lookup = len(self.weights["hidden0.weight"]), None
        if len(chosen) > DOUBLE_PRECISION_ROWS:
            expansion, lookup = with_lookup(self.encoder.expansion, width)

        def of_batch(batch: np.ndarray) -> np.ndarray:
            weights: Weights = self.weights
            if lookup:
                weights = lookup.weights_for(weights, rows.dense[batch])
                inputs = states(rows, batch, expansion, SparseShape())
            else:
                inputs = self.encoder.inputs(rows, batch).astype(dtype, copy=False)
            return np.asarray(forward(self.architecture, weights, inputs))

        size = max(64, CACHED_INPUTS // (len(lookup.others) if lookup else width))
        firsts = range(0, len(chosen) or 1, size)
        return np.concatenate([of_batch(chosen[first : first + size]) for first in firsts])


class LearningCurve(Struct, frozen=True):
    """The mean recall over the classes, on a sample of rows, after each of `steps`."""

    steps: list[int]
    training: list[float]
    validation: list[float]
    """It ends where the validation rows joined training."""


class DQNScorer(Struct, Scorer, frozen=True, tag="dqn"):
    network: Network
    calibration: Calibration
    curve: LearningCurve | None = None

    @property
    def encoder(self) -> TableEncoder:
        return self.network.encoder

    def score(self, features: pl.DataFrame) -> Scores:
        rows, unseen, known_calls = self.encoder.encode(features, exact=True)
        few = features.height <= DOUBLE_PRECISION_ROWS
        outputs = self.network.outputs(rows, dtype=np.float64 if few else np.float32)
        probabilities = self.calibration.probabilities(outputs)
        values = outputs.astype(np.float64) if self.learns_q_values else probabilities
        return Scores(probabilities, values, unseen, review_reasons(known_calls, len(outputs)))

    @property
    def learns_q_values(self) -> bool:
        return self.calibration.decoder is not None


SCORER = DQNScorer
