"""What names a row: a hash of its id or, lacking one, of its cells and label."""

import numpy as np
import polars as pl

from qtriage.data.cell_hashes import hash_cells
from qtriage.encoders.hashing import hash_texts


def as_ids(values: pl.Series) -> pl.Series:
    """Trimmed text, with null for a blank. Text stays as it is: `007` and `7` are two ids."""
    if values.dtype.is_float():  # One missing cell turns a pandas column of integers to floats.
        return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return values.cast(pl.String).str.strip_chars().replace("", None)


def hash_ids(ids: pl.Series) -> np.ndarray:
    return hash_texts(ids.fill_null("").to_list())


def identities(cells: pl.DataFrame, labels: pl.Series, ids: pl.Series) -> np.ndarray:
    hashes, nameless = hash_ids(ids).copy(), ids.is_null()
    if nameless.any():
        rows = cells.with_columns(labels.alias(" label")).filter(nameless)
        hashes[nameless.to_numpy()] = hash_cells(rows)
    return hashes
