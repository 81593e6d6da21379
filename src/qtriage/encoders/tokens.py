"""Text to integer codes, and list columns to flat arrays."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from qtriage.cores import map_in_threads

UNKNOWN = -1
_FEW_VALUES = 1000
"""Up to here, as in a request or a stream, a dict is quicker than setting up an Enum."""
_PART_VALUES = 2**18
_SAMPLED_VALUES = 8192


def codes_in(vocabulary: Sequence[str] | pl.Series, values: pl.Series) -> np.ndarray:
    """The place of each value in the vocabulary, or UNKNOWN."""
    if len(values) <= _FEW_VALUES:
        places = dict(zip(vocabulary, range(len(vocabulary)), strict=True))
        return np.array([places.get(value, UNKNOWN) for value in values.to_list()], np.int32)
    if values.has_nulls():
        return _among_nulls(codes_in(vocabulary, values.drop_nulls()), values)
    known = pl.Enum(vocabulary)

    def codes(part: pl.Series) -> np.ndarray:
        places = part.cast(known, strict=False).to_physical().cast(pl.Int32)
        return (places.fill_null(UNKNOWN) if places.has_nulls() else places).to_numpy()

    return np.concatenate(map_in_threads(codes, _parts(values)))


def factorise(values: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """The distinct values, sorted, and the code of each value among them; UNKNOWN for a null."""
    if len(values) > _FEW_VALUES and values.has_nulls():
        distinct, codes = factorise(values.drop_nulls())
        return distinct, _among_nulls(codes, values)
    if len(values) > _PART_VALUES:
        # Most values recur, and so a sample spares hashing them all twice.
        seen = values.gather_every(len(values) // _SAMPLED_VALUES).unique().sort()
        if len(seen) < _SAMPLED_VALUES // 4:
            return _completed(seen, values)
    distinct = values.drop_nulls().unique().sort()
    return distinct, codes_in(distinct, values)


def _among_nulls(codes: np.ndarray, values: pl.Series) -> np.ndarray:
    """From the codes of the values that are not null, those of all."""
    spread = np.full(len(values), UNKNOWN, np.int32)
    spread[values.is_not_null().to_numpy()] = codes
    return spread


def _completed(seen: pl.Series, values: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """As `factorise`, from some of the distinct values. None is null."""
    codes = codes_in(seen, values)
    rows = np.flatnonzero(codes == UNKNOWN)
    if not len(rows):
        return seen, codes
    others = values.gather(rows)
    distinct = pl.concat([seen, others.unique()]).sort()
    codes = codes_in(distinct, seen).take(codes)
    codes[rows] = codes_in(distinct, others)
    return distinct, codes


def _parts(values: pl.Series) -> list[pl.Series]:
    return [values.slice(first, _PART_VALUES) for first in range(0, len(values), _PART_VALUES)]


def flatten(lists: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """The items of a list column in order, and the row of each."""
    lengths = lists.list.len().fill_null(0).to_numpy()
    items = lists.explode(empty_as_null=False, keep_nulls=False)
    return items, np.repeat(np.arange(len(lists), dtype=np.int32), lengths)


def positions(rows: np.ndarray) -> np.ndarray:
    """The place of each item within its row, given ascending row numbers."""
    places = np.arange(len(rows))
    starts = np.flatnonzero(np.append(True, rows[1:] != rows[:-1]))
    return np.asarray(places - np.repeat(starts, np.diff(starts, append=len(rows))))
