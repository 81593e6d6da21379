"""The few statistics that deciding, tuning and evaluation share."""

import math

import numpy as np

Z_95 = 1.959964


def f1_scores(hits: np.ndarray, actual: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """From each class's right verdicts, rows and verdicts. A class with none of them scores 0."""
    return np.asarray(2 * hits / np.maximum(actual + predicted, 1e-12))


def macro_f1(labels: np.ndarray, verdicts: np.ndarray, weights: np.ndarray | None = None) -> float:
    """Over the classes that occur in `labels`. Both hold class numbers.

    >>> macro_f1(np.array([0, 0, 1]), np.array([0, 0, 2]))
    0.5
    """
    weights = np.ones(len(labels)) if weights is None else weights
    actual = np.bincount(labels, weights, verdicts.max() + 1)
    hits = np.bincount(labels, weights * (labels == verdicts), len(actual))
    predicted = np.bincount(verdicts, weights, len(actual))
    return float(f1_scores(hits, actual, predicted)[actual > 0].mean())


def effective_rows(weights: np.ndarray) -> int:
    """Kish's: how many rows of equal weight would say as much."""
    return round(float(weights.sum() ** 2 / (weights**2).sum()))


def wilson(share: float, rows: int) -> tuple[float, float]:
    """Wilson's 95% interval.

    >>> [round(end, 4) for end in wilson(0.1, 100)]
    [0.0552, 0.1744]
    """
    centre, total = share * rows + Z_95**2 / 2, rows + Z_95**2
    spread = Z_95 * math.sqrt(share * (1 - share) * rows + Z_95**2 / 4)
    return max(0.0, (centre - spread) / total), min(1.0, (centre + spread) / total)
