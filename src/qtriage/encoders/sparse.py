"""Mostly-zero inputs: entries of a sparse matrix, and how they become CSR rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from msgspec import Struct

from qtriage.encoders.selection import most_informative
from qtriage.encoders.tokens import flatten

MAX_COLUMNS = 4096
TABLE_SLACK = 8
"""A table with a place for every possible item beats hashing, up to so many places an item."""


class Entries(NamedTuple):
    """The non-zero cells of a block of inputs, sorted by row."""

    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    width: int


def look_up(known: np.ndarray, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which items are in the ascending array `known`, and the places of those."""
    size = int(items.max(initial=0)) + 1
    if size <= TABLE_SLACK * len(items):
        table = np.full(size, -1, np.int32)
        table[known[known < size]] = np.arange(np.count_nonzero(known < size))
        places = table.take(items)
    else:
        numbers = pl.Series(items, dtype=pl.Int64)
        places = numbers.replace_strict(known, np.arange(len(known)), default=-1).to_numpy()
    found = places >= 0
    return found, places[found]


def side_by_side(blocks: Sequence[Entries], height: int) -> tuple[np.ndarray, ...]:
    """The starts, indices and values of the blocks as one CSR matrix."""
    offsets = np.cumsum([0, *(block.width for block in blocks)])
    empty = np.zeros(0, np.int32)
    rows = np.concatenate([empty, *(block.rows for block in blocks)])
    columns = [block.columns + offset for block, offset in zip(blocks, offsets, strict=False)]
    order = np.argsort(rows, kind="stable") if len(blocks) > 1 else slice(None)
    return (
        np.append(0, np.cumsum(np.bincount(rows, minlength=height))).astype(np.int32),
        np.concatenate([empty, *columns]).astype(np.int32)[order],
        np.concatenate([empty, *(block.values for block in blocks)]).astype(np.float32)[order],
    )


class SparseEncoder(Struct, frozen=True):
    """A wide sparse matrix, held as a column with a list of (index, value) in each row."""

    column: str
    kept: np.ndarray
    largest: np.ndarray
    """The largest size of each kept column in training, to which it is scaled and clipped."""

    @classmethod
    def fit(cls, cells: pl.Series, labels: np.ndarray) -> "SparseEncoder":
        rows, columns, values = _entries(cells)
        kept = most_informative(columns, labels[rows], labels, MAX_COLUMNS)
        found, places = look_up(kept, columns)
        largest = np.full(len(kept), 1e-30, np.float32)
        np.maximum.at(largest, places, np.nan_to_num(np.abs(values[found]), posinf=0))
        return cls(cells.name, kept, largest)

    def encode(self, cells: pl.Series) -> Entries:
        rows, columns, values = _entries(cells)
        found, places = look_up(self.kept, columns)
        largest = self.largest[places]
        return Entries(
            rows[found], places, values[found].clip(-largest, largest) / largest, len(self.kept)
        )


def _entries(cells: pl.Series) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    entries, rows = flatten(cells)
    columns, values = (field.to_numpy() for field in entries.struct.unnest().iter_columns())
    logs = np.copysign(np.log1p(np.abs(values)), values)
    return rows, columns.astype(np.int64), np.where(np.isnan(logs), 0, logs)
