"""A model's outputs as class probabilities."""

import numpy as np
from msgspec import Struct

ABSENT = -1e4
"""The log-odds of a class that had no training row."""
FLOOR = 1e-3
LEAST_PROBABILITY = 1e-6
"""Added before a logarithm. Smaller probabilities are noise, and some models give exact zeros."""


class Calibration(Struct, frozen=True):
    """softmax(scale * logits + offsets)."""

    scale: float
    offsets: np.ndarray
    decoder: np.ndarray | None = None
    """For a head of Q-values: the affine map back to rough probabilities, whose logs are logits.

    A Q-value is an expected reward, and so is affine in the class probabilities.
    """

    def logits(self, outputs: np.ndarray) -> np.ndarray:
        if self.decoder is None:
            return outputs.astype(np.float64)
        rough = outputs @ self.decoder[:-1] + self.decoder[-1]
        # A smooth floor, which keeps the order of the estimates that fall below 0.
        return np.asarray(np.log(rough / 2 + np.hypot(rough / 2, FLOOR)))

    def probabilities(self, outputs: np.ndarray) -> np.ndarray:
        return softmax(self.scale * self.logits(outputs) + self.offsets)


def softmax(logits: np.ndarray) -> np.ndarray:
    # NumPy reduces a short last axis slowly, so work with the classes down the first.
    odds = np.ascontiguousarray(logits.T)
    odds = np.exp(odds - odds.max(axis=0))
    return np.asarray((odds / odds.sum(axis=0)).T)


def fit_decoder(q_values: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The least-squares affine map from Q-values to class indicators."""
    root = np.sqrt(weights)[:, None]
    inputs = np.column_stack([q_values, np.ones(len(labels))])
    outcomes = np.eye(q_values.shape[1])[labels]
    return np.asarray(np.linalg.lstsq(inputs * root, outcomes * root, rcond=1e-6)[0])


def fit_calibration(
    outputs: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    counts: np.ndarray,
    balance: float = 0.0,
    decoder: np.ndarray | None = None,
) -> Calibration:
    """Fit softmax(scale * logits + prior * log(counts)) by Newton's method.

    Training met each class ``counts ** -balance`` times as often as is natural, which ``prior =
    balance`` undoes. A penalty holds both numbers near their theory where the rows are few.
    """
    log_counts = np.log(np.where(counts > 0, counts, 1))
    absent = np.where(counts > 0, 0, ABSENT)
    logits = Calibration(1.0, absent, decoder).logits(outputs)
    terms = np.stack([logits, np.broadcast_to(log_counts, logits.shape)])
    observed = terms[:, np.arange(len(labels)), labels] @ weights
    theory, penalty = np.array([1.0, balance]), np.array([4.0, 50.0])
    fitted = theory.copy()
    for _ in range(30):
        probabilities = softmax(np.tensordot(fitted, terms, 1) + absent)
        expected = np.einsum("tij,ij->ti", terms, probabilities)
        spread = (terms - expected[:, :, None]) * np.sqrt(probabilities * weights[:, None])
        curvature = np.einsum("sij,tij->st", spread, spread) + np.diag(penalty)
        slope = expected @ weights - observed + penalty * (fitted - theory)
        step = np.linalg.solve(curvature, slope)
        step /= max(1, 3 * np.abs(step).max() / fitted[0])  # Damped: the scale stays above 0.
        fitted -= step
        if np.abs(step).max() < 1e-3:
            break
    return Calibration(float(fitted[0]), fitted[1] * log_counts + absent, decoder)
