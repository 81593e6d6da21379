import numpy as np

from qtriage import DQNClassifier
from qtriage.models.file import to_bytes


def test_the_curve_rises_and_does_not_depend_on_the_clock(monkeypatch):
    X = np.random.default_rng(0).normal(size=(600, 4))
    estimator = DQNClassifier(steps=64, hidden=(16,), validation_rejoins=0.25)
    model = estimator.fit(X, X[:, 0] > X[:, 1]).model_
    curve = model.scorer.curve
    assert (curve.steps, len(curve.validation)) == ([2, 4, 8, 16, 28, 40, 52, 64], 6)
    assert curve.training[0] + 0.1 < curve.training[-1]
    monkeypatch.setattr("qtriage.qlearning.engine.BLOCK_SECONDS", 1e-9)
    assert to_bytes(estimator.fit(X, X[:, 0] > X[:, 1]).model_) == to_bytes(model)
