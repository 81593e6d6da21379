"""The decision rule: a verdict is the class with the highest weight times probability.

The weights are ``count ** -0.2 * exp(shift)``, where the shifts maximise

    the sum of the classes' expected F1 on held-out rows  -  sum(penalty * shift ** 2) / 2.

A class's penalty falls as its held-out rows grow, so with few of them it keeps the default.
"""

import numpy as np

from qtriage.decision.scores import HeldOut
from qtriage.qlearning.rewards import power
from qtriage.statistics import f1_scores

DEFAULT_EXPONENT = 0.2
_LEAST_PENALTY = 0.005
"""So that a gain too small to matter, as on noise, moves no weight far."""
_SHARPNESS = 3
"""To make F1 smooth, a row's verdict is shared in proportion to this power of the weighted odds."""
_LABEL_SHARE = 0.25
"""In a row's expected outcome. The rest is its probabilities, which are far steadier."""
_PRIOR_ROWS = 0.5
"""Added to each class as missed, so that a fraction of an expected row gains it little F1."""
_NEWTON_STEPS = 20


def class_weights(scores: HeldOut | None, counts: np.ndarray) -> np.ndarray:
    """`counts` are the weights of the classes in training."""
    default = power(counts, DEFAULT_EXPONENT).diagonal()
    if scores is None or not len(scores.labels):
        return default
    return np.asarray(default * np.exp(_shifts(scores, default)))


def _shifts(scores: HeldOut, default: np.ndarray) -> np.ndarray:
    """By Newton's method, with the curvature of each class alone."""
    probabilities, labels = scores.probabilities.astype(np.float32), scores.labels
    mass = (scores.weights / scores.weights.mean()).astype(np.float32)
    odds = probabilities * default.astype(np.float32)
    odds = np.maximum(odds / odds.max(axis=1, keepdims=True), 1e-6) ** _SHARPNESS
    outcomes = (1 - _LABEL_SHARE) * probabilities
    outcomes[np.arange(len(labels)), labels] += _LABEL_SHARE
    actual, right_odds, squared_odds = mass @ outcomes + _PRIOR_ROWS, odds * outcomes, odds * odds
    penalty = 1 / (1 + np.bincount(labels, minlength=len(default))) + _LEAST_PENALTY

    # Row i gives class k the share odds[i, k] * boost[k] * scale[i] of its verdict, so every sum
    # over the shares is the product of a matrix and a vector.
    shifts = np.zeros(len(default), np.float32)
    for _ in range(_NEWTON_STEPS):
        boost = np.exp(_SHARPNESS * shifts)
        scale = 1 / (odds @ boost)
        spread = mass * scale
        predicted, hits = boost * (spread @ odds), boost * (spread @ right_odds)
        f1, total = f1_scores(hits, actual, predicted), actual + predicted
        # To name class k for a row adds (2 * outcome - f1[k]) / total[k] to the objective.
        worth = (right_odds @ (2 * boost / total) - odds @ (boost * f1 / total)) * scale
        slope = (2 * hits - f1 * predicted) / total - boost * ((spread * worth) @ odds)
        settled = boost**2 * ((spread * scale) @ squared_odds)
        rivals = boost * ((spread * scale * (odds @ (boost / total))) @ odds)
        curvature = np.maximum((predicted - 2 * settled) / total + rivals, 0) / 2
        step = (_SHARPNESS * slope - penalty * shifts) / (_SHARPNESS * curvature + penalty)
        shifts += np.clip(step, -1, 1) / 2  # Halved, as two rivals each close the whole gap.
    return shifts
