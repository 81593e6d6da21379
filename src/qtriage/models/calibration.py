"""A network's outputs as class probabilities."""

import numpy as np
from msgspec import Struct

ABSENT = -1e4
"""The log-odds of a class that had no training row."""
FLOOR = 1e-3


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
