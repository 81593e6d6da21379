"""The order in which training meets the rows."""

import numpy as np


def weighted_pass(weights: np.ndarray, length: int, offset: float = 0.5) -> np.ndarray:
    """`length` row numbers, ascending, each as often as its weight says to within one."""
    reached = np.cumsum(weights, dtype=np.float64)
    reached = np.floor(reached * (length / reached[-1]) + offset).clip(max=length)
    reached[-1] = length
    repeats = np.diff(reached.astype(np.int64), prepend=0)
    return np.repeat(np.arange(len(weights), dtype=np.int32), repeats)


def row_order(weights: np.ndarray, length: int, rng: "np.random.Generator") -> np.ndarray:
    """Pass after pass over the rows, each shuffled anew, cut to `length`.

    An episode that ends early goes on from the next row of this order, so each episode starts on
    freshly shuffled rows, and the order does not depend on the agent.
    """
    rows = len(weights)
    passes = [
        rng.permutation(weighted_pass(weights, rows, rng.uniform(0.01, 0.99)))
        for _ in range(-(-length // rows))
    ]
    return np.concatenate(passes)[:length]
