"""What a model keeps so that it can decide in another way without training again."""

from typing import NamedTuple

import numpy as np

from qtriage.data.sampling import class_sample
from qtriage.decision.scores import HeldOut

_MOST_CELLS = 2**19


class Basis(NamedTuple):
    counts: np.ndarray
    """The weight of each class in training."""
    held_out: HeldOut | None

    @classmethod
    def of(cls, counts: np.ndarray, scores: HeldOut | None) -> "Basis":
        """With a bounded sample of scores, which stand in random order."""
        if scores is None:
            return cls(counts, None)
        rows, weights = class_sample(
            scores.labels, scores.weights, _MOST_CELLS // (len(counts) + 2)
        )
        probabilities = scores.probabilities[rows].astype(np.float32)
        labels = scores.labels[rows].astype(np.int16)
        return cls(counts, HeldOut(probabilities, labels, weights.astype(np.float32)))
