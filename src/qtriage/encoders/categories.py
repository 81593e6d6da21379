"""Category columns: a code for each row, and a one-hot input for each value."""

import numpy as np
import polars as pl
from msgspec import Struct

from qtriage.encoders.selection import most_informative
from qtriage.encoders.tokens import UNKNOWN, codes_in, factorise
from qtriage.qlearning.states import Expansion

MAX_CATEGORIES = 512
"""For one column. Past it, the least informative values are scored as unknown."""


class CategoryEncoder(Struct, frozen=True):
    column: str
    values: list[str]

    @classmethod
    def fit(cls, cells: pl.Series, labels: np.ndarray) -> "CategoryEncoder":
        distinct, codes = factorise(cells)
        if len(distinct) > MAX_CATEGORIES:
            known = codes != UNKNOWN
            kept = most_informative(codes[known], labels[known], labels, MAX_CATEGORIES)
            distinct = distinct.gather(kept)
        return cls(cells.name, distinct.to_list())

    def encode(self, cells: pl.Series) -> tuple[np.ndarray, np.ndarray]:
        """The codes, and which cells are unknown. Missing and unknown cells light no input."""
        codes = codes_in(self.values, cells)
        unknown = codes == UNKNOWN
        return codes, unknown & cells.is_not_null().to_numpy() if cells.has_nulls() else unknown

    def one_hot(self, source: int) -> Expansion:
        codes = np.arange(len(self.values), dtype=np.float32)
        return Expansion(np.full(len(codes), source, np.int32), codes, *[np.zeros_like(codes)] * 4)
