"""Category columns: a code for each row, and a one-hot input for each value."""

import numpy as np
import polars as pl
from msgspec import Struct

from qtriage.encoders.selection import most_informative
from qtriage.encoders.tokens import UNKNOWN, codes_in, factorise
from qtriage.qlearning.states import Expansion
from qtriage.readers.zeek.conn import sorted_services

MAX_CATEGORIES = 512
"""For one column. Past it, the least informative values are scored as unknown."""


class CategoryEncoder(Struct, frozen=True, omit_defaults=True):
    column: str
    values: list[str]
    trimmed: bool = False
    """Whether training had further values. Release 0.1.0 did not record it."""

    @classmethod
    def fit(cls, cells: pl.Series, labels: np.ndarray) -> tuple["CategoryEncoder", np.ndarray]:
        """The encoder, and the codes that it gives these cells."""
        distinct, codes = factorise(cells)
        if len(distinct) <= MAX_CATEGORIES:
            return cls(cells.name, distinct.to_list()), codes
        known = codes != UNKNOWN
        kept = most_informative(codes[known], labels[known], labels, MAX_CATEGORIES)
        encoder = cls(cells.name, distinct.gather(kept).to_list(), trimmed=True)
        return encoder, encoder.encode(cells)[0]

    def encode(self, cells: pl.Series) -> tuple[np.ndarray, np.ndarray]:
        """The codes, and which cells are unknown. Missing and unknown cells light no input."""
        if self.column == "service":
            cells = self._in_learnt_order(cells)
        codes = codes_in(self.values, cells)
        unknown = codes == UNKNOWN
        return codes, unknown & cells.is_not_null().to_numpy() if cells.has_nulls() else unknown

    def _in_learnt_order(self, services: pl.Series) -> pl.Series:
        """Models and stores of 0.1.0 hold Zeek's `ssl,http` as it was logged, and not sorted."""
        learnt = {sorted_services(value): value for value in self.values if "," in value}
        unsorted = {read: value for read, value in learnt.items() if read not in self.values}
        return services.replace(unsorted) if unsorted else services

    def one_hot(self, source: int) -> Expansion:
        codes = np.arange(len(self.values), dtype=np.float32)
        return Expansion(np.full(len(codes), source, np.int32), codes, *[np.zeros_like(codes)] * 4)
