"""Compact rows, and their expansion to network inputs one batch at a time (NumPy or JAX)."""

from typing import NamedTuple

import numpy as np

from qtriage.qlearning.network import Array

_SHORT_BUFFER = 512
"""NumPy copies rows that are shorter than its buffer, which takes longer than the arithmetic."""


class EncodedRows(NamedTuple):
    """Numbers and category codes in a matrix, and mostly-zero inputs as CSR lists."""

    dense: Array
    """float32, (rows, columns)."""
    starts: Array
    """Row ``i`` has the sparse entries from ``starts[i]`` up to ``starts[i + 1]``."""
    indices: Array
    values: Array

    @classmethod
    def of_dense(cls, dense: np.ndarray) -> "EncodedRows":
        starts = np.zeros(len(dense) + 1, np.int32)
        return cls(np.asarray(dense, np.float32), starts, starts[:0], np.zeros(0, np.float32))


class Expansion(NamedTuple):
    """How each dense input follows from the column ``source`` of a row.

    An input is 1 where the cell equals ``match``, and ``clip(cell * slope + shift, low, high)``
    elsewhere. That one form covers a standardised number, a piecewise-linear bin and a one-hot
    category.
    """

    source: np.ndarray
    match: np.ndarray
    slope: np.ndarray
    shift: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def identity(cls, columns: int) -> "Expansion":
        """Each column as it is."""
        rest = (np.full(columns, value, np.float32) for value in (np.nan, 1, 0, -np.inf, np.inf))
        return cls(np.arange(columns, dtype=np.int32), *rest)


class SparseShape(NamedTuple):
    width: int = 0
    """The number of sparse inputs."""
    longest: int = 0
    """An upper bound on the entries of one row."""


def states(
    rows: EncodedRows, batch: Array, expansion: Expansion | None, sparse: SparseShape
) -> Array:
    """The network's inputs for the row numbers in `batch`: the dense ones, then the sparse ones."""
    dense = rows.dense[batch]
    if expansion is not None:
        dense = _expanded(dense, expansion)
    if not sparse.width:
        return dense
    scattered = _scattered(rows, batch, sparse)
    if not dense.shape[1]:
        return scattered
    return dense.__array_namespace__().concatenate([dense, scattered], axis=1)


def _expanded(dense: Array, expansion: Expansion) -> Array:
    xp = dense.__array_namespace__()
    source, match, slope, shift, low, high = expansion
    if xp is not np:
        cells = xp.take(dense, source, axis=1, mode="clip")
        return xp.where(cells == match, 1, xp.minimum(xp.maximum(cells * slope + shift, low), high))
    # The same in place, with a row for each input, which NumPy gathers far more quickly.
    cells = np.ascontiguousarray(dense.T).take(source, axis=0, mode="clip")
    hot = np.flatnonzero(~np.isnan(match))
    with np.errstate():  # It also restores the buffer's size.
        np.setbufsize(_SHORT_BUFFER)
        matched = cells[hot] == match[hot, None]
        cells *= slope[:, None]
        cells += shift[:, None]
        clip_rows(cells, low, high)
    cells[hot] = matched  # An input that can match is 0 where it does not.
    return cells.T


def clip_rows(cells: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """In place, each row to its own bounds. `np.clip` is quick only on unbuffered rows."""
    if cells.shape[1] > np.getbufsize():
        return np.clip(cells, low[:, None], high[:, None], out=cells)
    np.maximum(cells, low[:, None], out=cells)
    np.minimum(cells, high[:, None], out=cells)
    return cells


def _scattered(rows: EncodedRows, batch: Array, sparse: SparseShape) -> Array:
    xp = batch.__array_namespace__()
    entries = rows.starts[batch, None] + xp.arange(sparse.longest)
    present = entries < rows.starts[batch + 1, None]
    # Entries past the end of a row go to a spare place after the last row.
    size = len(batch) * sparse.width
    places = xp.arange(len(batch))[:, None] * sparse.width
    places = xp.where(present, places + xp.take(rows.indices, entries, mode="clip"), size)
    values = xp.take(rows.values, entries, mode="clip")
    flat = xp.zeros(size + 1, xp.float32)
    if xp is np:
        flat[places] = values
    else:
        flat = flat.at[places].set(values)
    return flat[:size].reshape(len(batch), sparse.width)
