"""Which shards and which slice a row goes to: by its key and its class, never by its position."""

import numpy as np

from qtriage.encoders.hashing import mix


def home_shards(keys: np.ndarray, shards: int) -> np.ndarray:
    return np.asarray(mix(keys, 2) % np.uint64(shards), np.int16)


def slices_of(keys: np.ndarray, slices: int) -> np.ndarray:
    return np.asarray(mix(keys, 3) % np.uint64(slices), np.int16)


def class_copies(counts: np.ndarray, shards: int, rare_rows: int) -> np.ndarray:
    """The shards that each class's rows go to: twice as many each time that its count halves.

    The steps are coarse because a class that crosses one changes every shard. However small the
    table, a class with a third of its rows is not rare, and stays cheap to forget.

    >>> class_copies(np.array([5000, 1000, 999, 500, 499, 30]), 5, rare_rows=1000).tolist()
    [1, 1, 2, 2, 4, 5]
    >>> class_copies(np.array([60, 50, 10]), 5, rare_rows=1000).tolist()
    [1, 1, 5]
    """
    halvings = np.ceil(np.log2(np.maximum(rare_rows / np.maximum(counts, 1), 1)))
    common = 3 * counts >= counts.sum()
    return np.where(common, 1, np.minimum(2**halvings, shards)).astype(np.int16)


def in_shard(shard: int, homes: np.ndarray, copies: np.ndarray, shards: int) -> np.ndarray:
    """A row's copies go to its home shard and those that follow it, in a ring."""
    return np.asarray((shard - homes) % shards < copies)
