"""What names a row: a hash of its id or, lacking one, of its cells and label."""

import numpy as np
import polars as pl

from qtriage.data.cell_hashes import hash_cells
from qtriage.encoders.hashing import hash_texts, mix

HASH = r"^([[:xdigit:]]{32,}|[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12})$"
"""A hexadecimal hash, or a UUID."""


def as_ids(values: pl.Series) -> pl.Series:
    """Trimmed text, with null for a blank. Text stays as it is: `007` and `7` are two ids."""
    if values.dtype.is_float():  # One missing cell turns a pandas column of integers to floats.
        return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return values.cast(pl.String).str.strip_chars().replace("", None)


def folded(values: pl.Series) -> pl.Series:
    """Ids in the form in which they are compared: only a hash is the same in either case."""
    ids = as_ids(values)
    is_hash = ids.str.contains(HASH).fill_null(False)
    return ids.str.to_lowercase().zip_with(is_hash, ids) if is_hash.any() else ids


def file_names(paths: pl.Series) -> pl.Series:
    return folded(paths.str.replace(r"^.*[/\\]", ""))


def hash_ids(ids: pl.Series) -> np.ndarray:
    return hash_texts(folded(ids).fill_null("").to_list())


def hash_groups(groups: pl.Series) -> np.ndarray:
    """Other than the hashes of ids with the same text."""
    return mix(hash_ids(groups), 0x67726F7570)


def identities(cells: pl.DataFrame, labels: pl.Series, ids: pl.Series) -> np.ndarray:
    hashes, nameless = np.zeros(len(ids), np.uint64), ids.is_null()
    hashes[~nameless.to_numpy()] = hash_ids(ids.drop_nulls())
    if nameless.any():
        rows = cells.with_columns(labels.alias(" label")).filter(nameless)
        hashes[nameless.to_numpy()] = hash_cells(rows)
    return hashes


def sample_identities(cells: pl.DataFrame, paths: pl.Series) -> np.ndarray:
    """The folder is left out, since it gives the label. Two folders may each have a `1.json`."""
    return mix(hash_ids(file_names(paths)), hash_cells(cells))
