import numpy as np
import pytest

from qtriage.models.calibration import fit_calibration, softmax

RNG = np.random.default_rng(0)


def test_calibration_recovers_the_temperature_and_the_class_mix():
    counts = np.array([10_000.0, 1000, 100, 0])
    logits = RNG.normal(size=(20_000, 4)) * 4
    truth = softmax(0.5 * logits + [*0.5 * np.log(counts[:3]), -np.inf])
    labels = (truth.cumsum(axis=1) < RNG.random((20_000, 1))).sum(axis=1)
    calibration = fit_calibration(logits, labels, np.ones(20_000), counts, balance=0.25)
    assert calibration.probabilities(logits) == pytest.approx(truth, abs=0.03)
