"""Stable hashes of rows, by which training orders, holds out and samples them.

Nothing here may change between releases or library versions, which rules out Polars' own hash.
"""

from collections.abc import Iterable
from hashlib import blake2b

import numpy as np
import polars as pl

from qtriage.encoders.tokens import factorise, flatten, positions

_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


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
    for column in features.iter_columns():
        hashes ^= _cell_bits(column)
        hashes *= _GOLDEN_RATIO
        hashes ^= hashes >> 29
    return mix(hashes, 0)


def _cell_bits(column: pl.Series) -> np.ndarray:
    if column.dtype == pl.String:
        distinct, codes = factorise(column)
        return np.asarray(np.append(hash_texts(distinct), np.uint64(0))[codes])
    if column.dtype == pl.List:
        items, rows = flatten(column)
        hashes = np.zeros(len(column), np.uint64)
        np.add.at(hashes, rows, mix(_cell_bits(items), positions(rows)))
        return hashes
    if column.dtype == pl.Struct:
        return hash_rows(column.struct.unnest())
    numbers = column.to_numpy().astype(np.float32) + np.float32(0)  # Adding 0 makes -0.0 0.0.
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
