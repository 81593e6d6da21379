"""Where to cut each numeric column so that its parts differ most in their classes.

A rare class often lives at a few exact sizes or counts, which quantiles step over. These are the
cuts of a decision tree grown on each column alone. All the trees grow together, a level at a time,
along one array that holds the sorted cells of several columns in turn.
"""

from typing import NamedTuple

import numpy as np

from qtriage.encoders.blocks import blocks

_DEPTH = 8
_LEAST_GAP = 1e-5
"""In standardised units. Closer values than this differ by little more than rounding."""
_LEAST_GAIN = 1e-3
_CELLS_AT_ONCE = 2**15


class CutPoints(NamedTuple):
    column: np.ndarray
    below: np.ndarray
    above: np.ndarray
    """The nearest value on each side."""


def best_cut_points(sample: np.ndarray, labels: np.ndarray, most: int) -> CutPoints:
    """The cuts that remove the most entropy, best first. `sample` has a row for each column."""
    counts = np.arange(sample.shape[1] + 1)
    slopes = np.diff(counts * np.log(np.maximum(counts, 1)))
    classes, carried = labels.astype(np.uint16), np.zeros(_DEPTH)
    found = []
    for block in blocks(len(sample), len(labels), _CELLS_AT_ONCE):
        gain, (column, below, above) = _grown(sample[block], classes, slopes, carried)
        found.append((gain, block.start + column, below, above))
    gains, *cuts = map(np.concatenate, zip(*found, strict=True))
    best = np.argsort(-gains, kind="stable")[:most]
    return CutPoints(*(part[best] for part in cuts))


def _grown(
    sample: np.ndarray, labels: np.ndarray, slopes: np.ndarray, carried: np.ndarray
) -> tuple[np.ndarray, CutPoints]:
    """The gains and the cuts of these columns' trees.

    `carried` is what rounding has left of each level's running sum. It is handed from block to
    block, since it decides between cuts of equal gain, and the size of a block must not.
    """
    columns, rows = sample.shape
    order = np.argsort(sample, axis=1)
    cells, classes = np.sort(sample, axis=1).ravel(), labels.take(order)
    by_class = np.argsort(classes, axis=1, kind="stable") + rows * np.arange(columns)[:, None]
    by_class = by_class.ravel()
    new_class = np.diff(classes.take(by_class), prepend=np.uint16(0)) != 0
    cuttable = np.diff(cells, append=cells[-1:]) > _LEAST_GAP

    begins, gains = np.zeros(len(cells), bool), np.zeros(len(cells))
    begins[::rows] = new_class[::rows] = True
    places = np.empty_like(by_class)
    places[by_class] = np.arange(len(cells))
    for level in range(_DEPTH if len(cells) else 0):
        starts = np.flatnonzero(begins)
        sizes = np.diff(starts, append=len(cells))
        leaves = np.repeat(np.arange(len(starts), dtype=np.int32), sizes).take(by_class)
        new_run = new_class.copy()
        new_run[1:] |= leaves[1:] != leaves[:-1]
        change = _moving(np.flatnonzero(new_run), len(cells), slopes).take(places)
        change -= _moving(starts, len(cells), slopes)
        change[0] += carried[level]
        gain = np.cumsum(change)  # Each leaf's changes add up to 0.
        carried[level] = gain[-1]
        gain *= cuttable
        best = np.maximum(np.maximum.reduceat(gain, starts), _LEAST_GAIN)
        cuts = np.flatnonzero(gain == np.repeat(best, sizes))
        gains[cuts], begins[cuts + 1] = gain[cuts], True
    cuts = np.flatnonzero(gains)
    return gains[cuts], CutPoints(cuts // rows, cells[cuts], cells[cuts + 1])


def _moving(starts: np.ndarray, cells: int, slopes: np.ndarray) -> np.ndarray:
    """What each cell adds to n log n, summed over both sides, by moving to its run's left side.

    Entropy times size is n log n of a leaf's size less that of each class's size.
    """
    sizes = np.diff(starts, append=cells)
    places = np.arange(cells)
    before, after = places - np.repeat(starts, sizes), np.repeat(starts + sizes - 1, sizes) - places
    return np.asarray(slopes.take(before) - slopes.take(after))
