"""Weighted voting over a fusion's members."""

import numpy as np

from qtriage.learners.calibrating import fit_calibration
from qtriage.learners.examples import Examples
from qtriage.learners.leaning import Decision, decide
from qtriage.learners.sampling import MAX_VALIDATION_ROWS
from qtriage.models.fusion import FLOOR, Vote, log_mean

_EM_ROUNDS = 30


def voting_weights(opinions: np.ndarray, examples: Examples) -> np.ndarray:
    """Halfway between equal weights and the mixture that makes the labels likeliest.

    The likeliest mixture can all but silence a voter that would hold up better on new data.
    """
    likelihoods = opinions[:, np.arange(len(examples)), examples.labels] + FLOOR
    importance = examples.weights * examples.counts()[examples.labels] ** -0.5
    weights = equal = np.full(len(opinions), 1 / len(opinions))
    for _ in range(_EM_ROUNDS):
        shares = likelihoods * weights[:, None]
        weights = (shares * (importance / shares.sum(axis=0))).sum(axis=1) / importance.sum()
    return np.asarray((weights + equal) / 2)


def fit_vote(
    weights: np.ndarray, opinions: np.ndarray, examples: Examples, exponent: float | None
) -> tuple[Vote, Decision]:
    """`examples` stand in the order of their keys, so that the first are a fair sample."""
    logits, sample = log_mean(weights, opinions), slice(MAX_VALIDATION_ROWS)
    importance = examples.weights[sample] / examples.weights.mean()
    calibration = fit_calibration(
        logits[sample], examples.labels[sample], importance, examples.counts()
    )
    decision = decide(
        examples.scored(calibration.probabilities(logits)), examples.counts(), exponent
    )
    return Vote(weights, calibration, decision.rewards), decision
