"""Piecewise-linear encoding: inputs that rise from 0 to 1 over a short range of a number.

`values` has one row for each column. `weights` says how often a row of the table is drawn.
"""

import numpy as np

from qtriage.encoders.cut_points import best_cut_points
from qtriage.qlearning.order import weighted_pass
from qtriage.qlearning.states import Expansion

MAX_BINS = 1024
"""Over all columns. A wide table gets fewer bins for each."""
_QUANTILE_ROWS = 8192
_CENTRING_ROWS = 1024


def quantile_bins(values: np.ndarray, weights: np.ndarray, bins: int) -> Expansion:
    """Each bin rises from one weighted quantile to the next."""
    drawn = weighted_pass(weights, min(_QUANTILE_ROWS, 4 * len(weights)))
    sample = np.take(values, drawn, axis=1)
    graded = _graded(sample)
    sample[graded] = np.sort(sample[graded], axis=1)
    bins = min(bins, MAX_BINS // max(len(graded), 1))
    edges = sample[graded][:, np.linspace(0, sample.shape[1] - 1, bins + 1).astype(int)]
    wide = np.diff(edges, axis=1) > 1e-6
    wide &= wide.sum(axis=1, keepdims=True) > 1  # A lone bin would repeat the column itself.
    source = graded[np.nonzero(wide)[0]]
    return _bins(sample, source, edges[:, :-1][wide], edges[:, 1:][wide])


def threshold_bins(
    values: np.ndarray, weights: np.ndarray, labels: np.ndarray, most: int
) -> Expansion:
    """A narrow bin at each cut point. It spans half of the gap, so rounding cannot reach it."""
    drawn = weighted_pass(weights, _sampled_rows(*values.shape))
    sample = np.take(values, drawn, axis=1)
    graded = _graded(sample)
    column, below, above = best_cut_points(sample[graded], labels[drawn], most)
    source, margin = graded[column], (above - below) / 4
    return _bins(sample, source, below + margin, above - margin)


def _sampled_rows(columns: int, rows: int) -> int:
    """Enough to meet every row of a rare class, for about a twentieth of training's time."""
    return min(2 * rows, max(4096, rows // 12), 16_384, max(1024, 2**19 // max(columns, 1)))


def _graded(sample: np.ndarray) -> np.ndarray:
    """The columns with more than two values. A flag needs no bin."""
    lowest, highest = sample.min(axis=1, keepdims=True), sample.max(axis=1, keepdims=True)
    return np.flatnonzero(((lowest < sample) & (sample < highest)).any(axis=1))


def _bins(sample: np.ndarray, source: np.ndarray, low: np.ndarray, high: np.ndarray) -> Expansion:
    """Each is centred on the sample."""
    cells = sample[source, :: max(1, sample.shape[1] // _CENTRING_ROWS)]
    slope = 1 / (high - low)
    shift = -low * slope
    centre = (cells * slope[:, None] + shift[:, None]).clip(0, 1).mean(axis=1)
    never = np.full_like(slope, np.nan)
    return Expansion(source.astype(np.int32), never, slope, shift - centre, -centre, 1 - centre)
