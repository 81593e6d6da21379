"""Class weights for the loss: the two of SINNER's Table 2, and RTF's."""

from typing import Literal

import numpy as np

Weighting = Literal["balanced", "inverse", "complement"]


def class_weights(counts: np.ndarray, weighting: Weighting) -> np.ndarray:
    rows, classes = counts.sum(), len(counts)
    weights: dict[Weighting, np.ndarray] = {
        "balanced": rows / (classes * counts),  # Alzammam et al.
        "inverse": 1 / counts,  # Akarsh et al., at the paper's exponent of 1.
        "complement": 1 - counts / rows,
    }
    return weights[weighting]
