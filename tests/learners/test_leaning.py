import numpy as np
import pytest

from qtriage.learners.examples import HeldOut
from qtriage.learners.leaning import lean
from qtriage.models.calibration import softmax


@pytest.mark.parametrize(
    ("rare_rows", "distance", "exponents"),
    [(150, 2, (0.2, 0.5)), (150, 7, (0.999, 1.001)), (2000, 7, (0.1, 0.15))],
)
def test_verdicts_lean_fully_only_to_a_rare_class_that_stands_apart(rare_rows, distance, exponents):
    counts, labels = np.array([20_000.0 - rare_rows, rare_rows]), np.arange(20_000) < rare_rows
    x = np.random.default_rng(0).normal(size=20_000) + distance * labels
    probabilities = softmax(np.log(counts) - (x[:, None] - [0, distance]) ** 2 / 2)
    table, _ = lean(HeldOut(probabilities, labels, np.ones(20_000)), counts)
    exponent = np.log(table[1, 1] / table[0, 0]) / np.log(counts[0] / counts[1])
    assert exponents[0] < exponent < exponents[1]
