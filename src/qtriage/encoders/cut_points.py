"""Where to cut each numeric column so that its parts differ most in their classes.

A rare class often lives at a few exact sizes or counts, which quantiles step over. These are the
cuts of a decision tree grown on each column alone. All the trees grow together, a level at a time,
along one array that holds each column's sorted cells in turn.
"""

from typing import NamedTuple

import numpy as np

_DEPTH = 8
_LEAST_GAP = 1e-5
"""In standardised units. Closer values than this differ by little more than rounding."""
_LEAST_GAIN = 1e-3


class CutPoints(NamedTuple):
    column: np.ndarray
    below: np.ndarray
    above: np.ndarray
    """The nearest value on each side."""


def best_cut_points(sample: np.ndarray, labels: np.ndarray, most: int) -> CutPoints:
    """The cuts that remove the most entropy, best first. `sample` has a row for each column."""
    columns, rows = sample.shape
    order = np.argsort(sample, axis=1)
    cells = np.take_along_axis(sample, order, axis=1).ravel()
    classes = labels.astype(np.uint16)[order]
    by_class = np.argsort(classes, axis=1, kind="stable") + rows * np.arange(columns)[:, None]
    by_class = by_class.ravel()
    new_class = np.diff(classes.ravel()[by_class], prepend=np.uint16(0)) != 0
    cuttable = np.diff(cells, append=cells[-1:]) > _LEAST_GAP
    counts = np.arange(rows + 1)
    slopes = np.diff(counts * np.log(np.maximum(counts, 1)))

    begins, gains = np.arange(len(cells)) % rows == 0, np.zeros(len(cells))
    for _ in range(_DEPTH):
        leaves = np.cumsum(begins) - 1
        new_leaf = np.diff(leaves[by_class], prepend=-1) != 0
        change = -_moving(begins, slopes)
        change[by_class] += _moving(new_leaf | new_class, slopes)
        gain = np.cumsum(change) * cuttable  # Each leaf's changes add up to 0.
        best = np.maximum.reduceat(gain, np.flatnonzero(begins))
        cuts = np.flatnonzero(gain == np.maximum(best, _LEAST_GAIN)[leaves])
        gains[cuts], begins[cuts + 1] = gain[cuts], True
    cuts = np.flatnonzero(gains)
    cuts = cuts[np.argsort(-gains[cuts], kind="stable")[:most]]
    return CutPoints(cuts // rows, cells[cuts], cells[cuts + 1])


def _moving(begins: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """What each cell adds to n log n, summed over both sides, by moving to its run's left side.

    Entropy times size is n log n of a leaf's size less that of each class's size.
    """
    starts = np.flatnonzero(begins)
    sizes = np.diff(starts, append=len(begins))
    before = np.arange(len(begins)) - np.repeat(starts, sizes)
    return np.asarray(slopes[before] - slopes[np.repeat(sizes - 1, sizes) - before])
