"""Stable hashes of rows, by which training orders, holds out and samples them.

Nothing here may change between releases or library versions, which rules out Polars' own hash.
"""

from collections.abc import Iterable, Iterator
from hashlib import blake2b
from itertools import groupby

import numpy as np
import polars as pl

from qtriage.encoders.blocks import blocks
from qtriage.encoders.tokens import factorise, flatten, positions
from qtriage.schema.parallel import map_columns

_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)
_CELLS_AT_ONCE, _MIXED_AT_ONCE = 2**21, 2**15


def mix(hashes: np.ndarray, salt: np.ndarray | int) -> np.ndarray:
    """New 64-bit hashes from old ones and a salt, by the finaliser of SplitMix64."""
    bits = hashes + (np.atleast_1d(salt).astype(np.uint64) + np.uint64(1)) * _GOLDEN_RATIO
    bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray(bits ^ (bits >> 31))


def unit_interval(hashes: np.ndarray) -> np.ndarray:
    """Hashes as evenly spread numbers from 0 up to 1."""
    return np.asarray((hashes >> 11) / 2**53)


def hash_texts(texts: Iterable[str]) -> np.ndarray:
    digests = b"".join(blake2b(text.encode(), digest_size=8).digest() for text in texts)
    return np.frombuffer(digests, "<u8")


def hash_rows(features: pl.DataFrame) -> np.ndarray:
    """One hash for each row of conformed features. Equal rows hash alike wherever they stand."""
    hashes = np.zeros(features.height, np.uint64)
    for bits in _bits_by_column(features):
        hashes ^= bits
        hashes *= _GOLDEN_RATIO
        hashes ^= hashes >> 29
    return mix(hashes, 0)


def _bits_by_column(features: pl.DataFrame) -> Iterator[np.ndarray]:
    """Neighbouring columns of numbers are taken as one block, and others side by side."""
    for are_numbers, run in groupby(features.get_columns(), lambda each: each.dtype == pl.Float32):
        columns = list(run)
        if are_numbers:
            for block in blocks(len(columns), features.height):
                yield from _number_bits(np.array([each.to_numpy() for each in columns[block]]))
        else:
            for block in blocks(len(columns), features.height, _CELLS_AT_ONCE):
                yield from map_columns(_cell_bits, columns[block])


def _cell_bits(column: pl.Series) -> np.ndarray:
    if column.dtype == pl.String:
        distinct, codes = factorise(column)
        return np.asarray(np.append(hash_texts(distinct), np.uint64(0)).take(codes))
    if column.dtype == pl.List:
        return _list_bits(column)
    if column.dtype == pl.Struct:
        return hash_rows(column.struct.unnest())
    return _number_bits(column.to_numpy())


def _list_bits(lists: pl.Series) -> np.ndarray:
    """The sum over each list of its items' bits, mixed with their places."""
    items, rows = flatten(lists)
    bits, places, hashes = _cell_bits(items), positions(rows), np.zeros(len(lists), np.uint64)
    for part in blocks(len(items), 1, _MIXED_AT_ONCE):
        np.add.at(hashes, rows[part], mix(bits[part], places[part]))
    return hashes


def _number_bits(cells: np.ndarray) -> np.ndarray:
    numbers = cells.astype(np.float32, copy=False) + np.float32(0)  # Adding 0 makes -0.0 0.0.
    numbers[np.isnan(numbers)] = np.nan  # NaN has many bit patterns.
    return np.asarray(numbers.view(np.uint32))


def distinct_keys(hashes: np.ndarray) -> np.ndarray:
    """A key of its own for each of several equal hashes. The set of keys ignores their order."""
    order = np.argsort(hashes)
    ascending = hashes[order]
    runs = np.cumsum(np.append(False, ascending[1:] != ascending[:-1]))
    keys = np.empty_like(hashes)
    keys[order] = mix(ascending, positions(runs))
    return keys
