"""Hashes of rows as they were read, before any schema."""

import numpy as np
import polars as pl

from qtriage.encoders.hashing import hash_rows, hash_texts, mix
from qtriage.schema.cells import MISSING, parse_numbers, to_calls
from qtriage.schema.inference import holds_records
from qtriage.schema.parallel import map_columns


def hash_cells(cells: pl.DataFrame) -> np.ndarray:
    """One hash for each row, whatever the order and types of the columns, and the empty ones.

    A column's type can hang on one row, so it must not reach the hash of any other.
    """
    hashes = np.zeros(cells.height, np.uint64)
    for some in range(0, cells.width, 16):  # All at once would take as much memory as the cells.
        hashes += sum(map_columns(_named_bits, cells.get_columns()[some : some + 16]))
    return hashes


def _named_bits(column: pl.Series) -> np.ndarray:
    """0 for a missing cell."""
    if column.dtype == pl.Binary:
        column = column.bin.encode("hex")
    if column.dtype.is_nested():
        lists = column if holds_records(column.dtype) else to_calls(column)
        bits, known = hash_rows(lists.to_frame()), column.is_not_null().to_numpy()
    else:
        numbers = parse_numbers(column)[0].cast(pl.Float64).fill_nan(None)
        bits = (numbers.to_numpy() + 0.0).view(np.uint64)  # Adding 0 turns -0.0 into 0.0.
        known = numbers.is_not_null().to_numpy(writable=True)
        if numbers.null_count() > column.null_count():
            text = column.cast(pl.String).str.strip_chars().replace(MISSING, None)
            bits = np.where(known, bits, hash_rows(text.to_frame()))
            known |= text.is_not_null().to_numpy()
    # An array's columns are x0, x1, ..., and pandas calls the same ones 0, 1, ...
    name = f"x{column.name}" if column.name.isdigit() else column.name
    return np.where(known, mix(bits, hash_texts([name])), np.uint64(0))
