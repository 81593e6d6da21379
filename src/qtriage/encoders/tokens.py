"""Text to integer codes, and list columns to flat arrays."""

from collections.abc import Sequence

import numpy as np
import polars as pl

UNKNOWN = -1
_FEW_VALUES = 1000
"""Up to here, as in a request or a stream, a dict is quicker than setting up an Enum."""


def codes_in(vocabulary: Sequence[str] | pl.Series, values: pl.Series) -> np.ndarray:
    """The place of each value in the vocabulary, or UNKNOWN."""
    if len(values) <= _FEW_VALUES:
        places = dict(zip(vocabulary, range(len(vocabulary)), strict=True))
        return np.array([places.get(value, UNKNOWN) for value in values.to_list()], np.int32)
    codes = values.cast(pl.Enum(vocabulary), strict=False).to_physical()
    return codes.cast(pl.Int32).fill_null(UNKNOWN).to_numpy()


def factorise(values: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """The distinct values, sorted, and the code of each value among them; UNKNOWN for a null."""
    distinct = values.unique().drop_nulls().sort()
    return distinct, codes_in(distinct, values)


def flatten(lists: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """The items of a list column in order, and the row of each."""
    lengths = lists.list.len().fill_null(0).to_numpy()
    items = lists.explode(empty_as_null=False, keep_nulls=False)
    return items, np.repeat(np.arange(len(lists), dtype=np.int32), lengths)


def positions(rows: np.ndarray) -> np.ndarray:
    """The place of each item within its row, given ascending row numbers."""
    lengths = np.bincount(rows)
    return np.asarray(np.arange(len(rows)) - (np.cumsum(lengths) - lengths)[rows])
