"""Boosted trees, kept in XGBoost's own format and, for few rows, as arrays."""

import sys
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from msgspec import Struct
from msgspec.structs import replace

from qtriage.decision.scores import Scores, review_reasons
from qtriage.encoders.table import TableEncoder
from qtriage.encoders.tokens import UNKNOWN
from qtriage.models.calibration import softmax
from qtriage.models.protocol import Scorer
from qtriage.models.trees.forest import Forest
from qtriage.qlearning.states import EncodedRows

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix
    from xgboost import Booster

_WORTH_A_CALL, _WORTH_THE_IMPORT = 5_000, 1_000_000
"""Rows times trees, from which XGBoost is quicker than the arrays. Both give the same bits."""


class TreeScorer(Struct, Scorer, frozen=True, dict=True, tag="trees"):
    encoder: TableEncoder
    trees: np.ndarray
    """XGBoost's UBJSON, as bytes."""
    present: np.ndarray
    """The classes that training met. XGBoost numbers these alone."""
    odds: np.ndarray
    """For each of those, the factor that undoes the class weights of training."""
    classes: int
    zeros_missing: bool = False
    """Whether a number that is 0 counts as absent, as in a sparse matrix."""
    forest: Forest | None = None
    intercepts: np.ndarray | None = None
    """With `forest`: the margins before the first tree."""

    @cached_property
    def booster(self) -> "Booster":
        from xgboost import Booster

        # One thread: beside a busy core, XGBoost's threads spin and run many times slower.
        return Booster({"nthread": 1}, model_file=bytearray(self.trees))

    def with_forest(self, booster: "Booster") -> "TreeScorer":
        """With its booster's trees as arrays too, if they have that form."""
        if self.forest or not (forest := Forest.of(booster)):
            return self
        blank = np.full((1, booster.num_features()), np.nan, np.float32)
        intercepts = booster_margins(booster, blank, 1) - forest.margins(blank, 1)
        return replace(self, forest=forest, intercepts=intercepts[0])

    def score(self, features: pl.DataFrame) -> Scores:
        return self.score_stages(features, 1)[0]

    def score_stages(self, features: pl.DataFrame, stages: int) -> list[Scores]:
        rows, unseen, known_calls = self.encoder.encode(features)
        review = review_reasons(known_calls, len(unseen))
        staged = (self.probabilities(self._margins(rows, end)) for end in self.stage_ends(stages))
        return [Scores(shares, shares, unseen, review) for shares in staged]

    def stage_ends(self, stages: int) -> list[int]:
        rounds = len(self.forest.roots) if self.forest else self.booster.num_boosted_rounds()
        return [-(-rounds * (stage + 1) // stages) for stage in range(stages)]

    def probabilities(self, margins: np.ndarray) -> np.ndarray:
        """With two classes or one, there is a single margin: that of the second."""
        logits = np.pad(margins, [(0, 0), (1, 0)]) if margins.shape[1] == 1 else margins
        probabilities = np.zeros((len(margins), self.classes))
        probabilities[:, self.present] = softmax(logits[:, : len(self.present)] + np.log(self.odds))
        return probabilities

    def _margins(self, rows: EncodedRows, rounds: int) -> np.ndarray:
        height = len(rows.dense)
        if not height:
            return np.zeros((0, len(self.present)))
        limit = _WORTH_A_CALL if "xgboost" in sys.modules else _WORTH_THE_IMPORT
        if self.forest and height * self.forest.roots.size < limit:
            inputs = dense_inputs(self.encoder, rows, self.zeros_missing)
            return np.asarray(self.forest.margins(inputs, rounds) + self.intercepts)
        matrix = tree_inputs(self.encoder, rows, self.zeros_missing)
        if self.forest is None:
            return booster_margins(self.booster, matrix, rounds)
        zeros = np.zeros((height, self.forest.roots.shape[1]), np.float32)
        return np.asarray(booster_margins(self.booster, matrix, rounds, zeros) + self.intercepts)


def booster_margins(
    booster: "Booster",
    inputs: "np.ndarray | csr_matrix",
    rounds: int,
    base: np.ndarray | None = None,
) -> np.ndarray:
    margins = booster.inplace_predict(
        inputs, iteration_range=(0, rounds), predict_type="margin", base_margin=base
    )
    return np.asarray(margins.reshape(inputs.shape[0], -1))


def tree_inputs(
    encoder: TableEncoder, rows: EncodedRows, zeros_missing: bool
) -> "np.ndarray | csr_matrix":
    """The numbers, the category codes, and then the sparse inputs. What is absent is missing."""
    from scipy.sparse import csr_matrix, hstack

    dense = _numbers_and_codes(encoder, rows, zeros_missing)
    if not (encoder.sparse_width or zeros_missing):
        return dense
    known = ~np.isnan(dense)
    starts = np.append(0, np.cumsum(np.count_nonzero(known, axis=1)))
    places = np.flatnonzero(known)
    full = csr_matrix((dense.take(places), places % max(1, dense.shape[1]), starts), dense.shape)
    if not encoder.sparse_width:
        return full
    sparse = csr_matrix(
        (rows.values, rows.indices, rows.starts), (len(dense), encoder.sparse_width)
    )
    return hstack([full, sparse], format="csr")


def dense_inputs(encoder: TableEncoder, rows: EncodedRows, zeros_missing: bool) -> np.ndarray:
    """As `tree_inputs`, with NaN for what is missing."""
    dense = _numbers_and_codes(encoder, rows, zeros_missing)
    if not encoder.sparse_width:
        return dense
    sparse = np.full((len(dense), encoder.sparse_width), np.nan, np.float32)
    sparse[np.repeat(np.arange(len(dense)), np.diff(rows.starts)), rows.indices] = rows.values
    return np.hstack([dense, sparse])


def _numbers_and_codes(encoder: TableEncoder, rows: EncodedRows, zeros_missing: bool) -> np.ndarray:
    dense = np.array(rows.dense, order="C")
    numbers, codes = np.split(dense, [dense.shape[1] - len(encoder.categories)], axis=1)
    np.copyto(codes, np.nan, where=codes == UNKNOWN)
    if zeros_missing:
        np.copyto(numbers, np.nan, where=numbers == 0)
    return dense


def input_types(encoder: TableEncoder, rows: EncodedRows) -> list[str]:
    """XGBoost's name for the type of each of `tree_inputs`."""
    categories = len(encoder.categories)
    numbers = rows.dense.shape[1] - categories
    return ["q"] * numbers + ["c"] * categories + ["q"] * encoder.sparse_width


SCORER = TreeScorer
