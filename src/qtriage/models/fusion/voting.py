"""Weighted voting over a fusion's members."""

import numpy as np

from qtriage.data.examples import Examples
from qtriage.data.sampling import MAX_VALIDATION_ROWS
from qtriage.models.calibration import LEAST_PROBABILITY, fit_calibration
from qtriage.models.fusion.scorer import WeightedVote, log_mean

_EM_ROUNDS = 30


def voting_weights(votes: np.ndarray, scored: Examples, counts: np.ndarray) -> np.ndarray:
    """Halfway between equal weights and the mixture that makes the labels likeliest.

    The likeliest mixture can all but silence a voter that would hold up better on new data.
    """
    likelihoods = votes[:, np.arange(len(scored)), scored.labels] + LEAST_PROBABILITY
    importance = scored.weights * counts[scored.labels] ** -0.5
    weights = equal = np.full(len(votes), 1 / len(votes))
    for _ in range(_EM_ROUNDS if len(scored) else 0):
        shares = likelihoods * weights[:, None]
        weights = (shares * (importance / shares.sum(axis=0))).sum(axis=1) / importance.sum()
    return np.asarray((weights + equal) / 2)


def fit_vote(
    weights: np.ndarray, votes: np.ndarray, scored: Examples, counts: np.ndarray
) -> WeightedVote:
    """`scored` stand in the order of their keys, so that the first are a fair sample."""
    sample = slice(MAX_VALIDATION_ROWS)
    logits, labels = log_mean(weights, votes[:, sample]), scored.labels[sample]
    importance = scored.weights[sample] * len(scored) / scored.weights.sum()
    return WeightedVote(weights, fit_calibration(logits, labels, importance, counts))
