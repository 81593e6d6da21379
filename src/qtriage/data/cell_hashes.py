"""Hashes of rows as they were read, before any schema."""

from functools import partial

import numpy as np
import polars as pl

from qtriage.encoders.hashing import hash_rows, hash_texts, mix
from qtriage.schema.cells import MISSING, parse_numbers, to_calls
from qtriage.schema.inference import holds_records
from qtriage.schema.parallel import map_columns


def hash_cells(cells: pl.DataFrame, exact: bool = True) -> np.ndarray:
    """One hash for each row, whatever the order and types of the columns, and the empty ones.

    A column's type can hang on one row, so it must not reach the hash of any other. Unless
    `exact`, all numbers that round to one float hash alike, as they did in release 0.1.0.
    """
    hashes, bits_of = np.zeros(cells.height, np.uint64), partial(_named_bits, exact=exact)
    columns = cells.get_columns()
    for some in range(0, cells.width, 16):  # All at once would take as much memory as the cells.
        hashes += sum(map_columns(bits_of, columns[some : some + 16]))
    return hashes


def _named_bits(column: pl.Series, exact: bool) -> np.ndarray:
    """0 for a missing cell."""
    if column.dtype == pl.Binary:
        column = column.bin.encode("hex")
    if column.dtype.is_nested():
        lists = column if holds_records(column.dtype) else to_calls(column)
        bits, known = hash_rows(lists.to_frame()), column.is_not_null().to_numpy()
    else:
        numbers = parse_numbers(column)[0].cast(pl.Float64).fill_nan(None)
        bits = (numbers.to_numpy() + 0.0).view(np.uint64)  # Adding 0 turns -0.0 into 0.0.
        if exact and not column.dtype.is_float():
            bits = _with_lost_digits(bits, column, numbers)
        known = numbers.is_not_null().to_numpy(writable=True)
        if numbers.null_count() > column.null_count():
            text = column.cast(pl.String).str.strip_chars().replace(MISSING, None)
            bits = np.where(known, bits, hash_rows(text.to_frame()))
            known |= text.is_not_null().to_numpy()
    # An array's columns are x0, x1, ..., and pandas calls the same ones 0, 1, ...
    name = f"x{column.name}" if column.name.isdigit() else column.name
    return np.where(known, mix(bits, hash_texts([name])), np.uint64(0))


def _with_lost_digits(bits: np.ndarray, column: pl.Series, numbers: pl.Series) -> np.ndarray:
    """A long key, or a hash such as `12e4567`, goes by its text where a float cannot hold it."""
    large = np.flatnonzero(np.abs(numbers.to_numpy()) >= 2**53)
    if not len(large):
        return bits
    text, rounded = column.gather(large).cast(pl.String).str.strip_chars(), numbers.gather(large)
    same = text.cast(pl.Int128, strict=False) == rounded.cast(pl.Int128, strict=False)
    lost = text.str.contains(r"^[+-]?\d+$") & ~same.fill_null(False)
    lost |= rounded.is_infinite() & text.str.contains(r"\d")
    bits[large[lost.to_numpy()]] = hash_rows(text.filter(lost).to_frame())
    return bits
