"""Finding each row of the data in a side file."""

import polars as pl

from qtriage.errors import DataError

_SUFFIX = r"\.[A-Za-z][A-Za-z0-9]{0,4}$"


def indexed(frame: pl.DataFrame, key: str, name: str) -> pl.DataFrame:
    """The side table with one row for each key."""
    frame = frame.with_columns(_plain(frame[key])).drop_nulls(key).unique(maintain_order=True)
    if (repeated := frame[key].filter(frame[key].is_duplicated())).len():
        raise DataError(f"{name}: {repeated[0]!r} has several rows that disagree")
    return frame


def positions(cells: pl.DataFrame, column: str, keys: pl.Series) -> pl.Series:
    """The place of each row among `keys`, or null."""
    spellings = [_plain(cells[column])]
    if column == "file":
        # A file goes by its path, its name, its name without suffixes, or its hash.
        name = spellings[0].str.replace("^.*/", "")
        stem = name.str.replace(_SUFFIX, "")
        shorter = stem.str.replace(_SUFFIX, "")
        spellings += map(_plain, [name, stem, shorter, name.str.replace(r"\..*", "")])
        spellings += [_plain(cells["sha256"])] if "sha256" in cells.columns else []
    places = pl.int_range(keys.len(), dtype=pl.UInt32, eager=True)
    found = [
        s.replace_strict(keys, places, default=None, return_dtype=pl.UInt32) for s in spellings
    ]
    return pl.select(pl.coalesce(found)).to_series()


def _plain(keys: pl.Series) -> pl.Series:
    """Keys are text, and only a hash means the same in either case."""
    keys = keys.cast(pl.String).str.strip_chars().str.replace_all("\\", "/", literal=True)
    is_hash = keys.str.contains("^[0-9a-fA-F]{32,}$").fill_null(False)
    return keys.str.to_lowercase().zip_with(is_hash, keys).replace("", None)
