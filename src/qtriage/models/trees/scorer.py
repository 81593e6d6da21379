"""Boosted trees, kept in XGBoost's own format."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from msgspec import Struct

from qtriage.decision.scores import Scores, review_reasons
from qtriage.encoders.table import TableEncoder
from qtriage.encoders.tokens import UNKNOWN
from qtriage.models.protocol import Scorer
from qtriage.qlearning.states import EncodedRows

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix
    from xgboost import Booster


class TreeScorer(Struct, Scorer, frozen=True, dict=True, tag="trees"):
    encoder: TableEncoder
    trees: np.ndarray
    """XGBoost's UBJSON, as bytes."""
    present: np.ndarray
    """The classes that training met. XGBoost numbers these alone."""
    odds: np.ndarray
    """For each of those, the factor that undoes the class weights of training."""
    classes: int

    @cached_property
    def booster(self) -> "Booster":
        from xgboost import Booster

        # One thread: beside a busy core, XGBoost's threads spin and run many times slower.
        return Booster({"nthread": 1}, model_file=bytearray(self.trees))

    def score(self, features: pl.DataFrame) -> Scores:
        return self.score_stages(features, 1)[0]

    def score_stages(self, features: pl.DataFrame, stages: int) -> list[Scores]:
        rows, unseen, known_calls = self.encoder.encode(features)
        inputs, review = tree_inputs(self.encoder, rows), review_reasons(known_calls, len(unseen))
        rounds = self.booster.num_boosted_rounds()
        staged = (self._after(inputs, -(-rounds * (at + 1) // stages)) for at in range(stages))
        return [Scores(shares, shares, unseen, review) for shares in staged]

    def _after(self, inputs: "np.ndarray | csr_matrix", rounds: int) -> np.ndarray:
        probabilities = np.zeros((inputs.shape[0], self.classes))
        if len(probabilities):
            raw = self.booster.inplace_predict(inputs, iteration_range=(0, rounds))
            both = raw if raw.ndim == 2 else np.column_stack([1 - raw, raw])
            odds = both[:, : len(self.present)] * self.odds
            probabilities[:, self.present] = odds / odds.sum(axis=1, keepdims=True)
        return probabilities


def tree_inputs(encoder: TableEncoder, rows: EncodedRows) -> "np.ndarray | csr_matrix":
    """The numbers, the category codes (NaN where unknown), and then the sparse inputs."""
    from scipy.sparse import csr_matrix, hstack

    dense, (height, width) = np.array(rows.dense, order="C"), rows.dense.shape
    codes = dense[:, width - len(encoder.categories) :]
    codes[codes == UNKNOWN] = np.nan
    if not encoder.sparse_width:
        return dense
    # Zeros stay entries, or XGBoost would take them for missing numbers.
    places = np.tile(np.arange(width), height), np.arange(height + 1) * width
    full = csr_matrix((dense.ravel(), *places), dense.shape)
    sparse = csr_matrix((rows.values, rows.indices, rows.starts), (height, encoder.sparse_width))
    return hstack([full, sparse], format="csr")


def input_types(encoder: TableEncoder, rows: EncodedRows) -> list[str]:
    """XGBoost's name for the type of each of `tree_inputs`."""
    categories = len(encoder.categories)
    numbers = rows.dense.shape[1] - categories
    return ["q"] * numbers + ["c"] * categories + ["q"] * encoder.sparse_width


SCORER = TreeScorer
