"""Which shards and which slice a row goes to: by its key and its class, never by its position."""

import numpy as np

from qtriage.data.sampling import MAX_ROWS
from qtriage.encoders.hashing import mix

MEAN_SHARE = 0.4
LEAST_BUDGET = 250_000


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

    Where most rows are of rare classes, every erasure would retrain every shard. So the copies
    are halved, down to two, until the mean row is in at most `MEAN_SHARE` of the shards.

    >>> class_copies(np.array([200] * 10), 5, rare_rows=1000).tolist()
    [2, 2, 2, 2, 2, 2, 2, 2, 2, 2]
    >>> class_copies(np.array([900, 300, 300, 300, 10]), 5, rare_rows=1000).tolist()
    [1, 2, 2, 2, 5]
    """
    halvings = np.ceil(np.log2(np.maximum(rare_rows / np.maximum(counts, 1), 1)))
    halvings[3 * counts >= counts.sum()] = 0
    while np.minimum(2**halvings, shards) @ counts > max(2, MEAN_SHARE * shards) * counts.sum():
        halvings -= halvings > 1
    return np.asarray(np.minimum(2**halvings, shards), np.int16)


def shard_budget(shards: int) -> int:
    """The rows that one shard learns from at most, unless `max_rows` is given.

    Together they learn from no fewer than an unsharded model, and each worker's memory is bounded.

    >>> shard_budget(2), shard_budget(32)
    (500000, 250000)
    """
    return max(MAX_ROWS // shards, LEAST_BUDGET)


def in_shard(shard: int, homes: np.ndarray, copies: np.ndarray, shards: int) -> np.ndarray:
    """A row's copies go to its home shard and those that follow it, in a ring."""
    return np.asarray((shard - homes) % shards < copies)
