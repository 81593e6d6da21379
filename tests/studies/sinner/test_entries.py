import numpy as np
import pytest

from qtriage import DQNClassifier
from qtriage.models.dqn.settings import resolve
from qtriage.studies.sinner.entries import Variant, control_entries, dqn_entries


def settings(estimator):
    return resolve(estimator.learner().given, estimator.preset)


@pytest.mark.parametrize(("noisy", "cells"), [(False, 16), (True, 32)])
def test_each_name_in_the_grid_tells_its_settings(noisy, cells):
    entries = dqn_entries(DQNClassifier(preset="sinner-virusshare"), noisy)
    grid = {entry.name: settings(entry.estimator) for entry in entries if entry.family == "grid"}
    assert len(grid) == cells
    for name, found in grid.items():
        assert found.double == ("DDQN" in name)
        assert found.dueling == bool(found.conv_filters) == ("dueling" in name)
        assert (found.replay == "proportional") == ("PER" in name)
        assert (found.exploration == "noisy") == ("NoisyNet" in name)
        assert (found.reward == "eq11") == ("Eq. 11" in name)


@pytest.mark.parametrize(
    ("name", "variant"),
    [
        ("catak", "dueling DDQN"),
        ("virussample", "dueling DQN + PER"),
        ("oliveira", "dueling DQN"),
        ("virusshare", "dueling DDQN + PER"),
    ],
)
def test_the_presets_are_the_variants_of_table_3(name, variant):
    assert str(Variant.of(f"sinner-{name}")) == variant


def test_the_controls_differ_in_their_class_weights():
    """Where a row is rare 1 time in 4 and its class 1 time in 8, weights change the verdict."""
    X, y = np.repeat([[0.0], [1.0]], 200, axis=0), ["common"] * 350 + ["rare"] * 50
    small = DQNClassifier(preset="sinner", hidden=[16], conv_filters=0, learning_rate=0.01)
    verdicts = [
        entry.estimator.fit(X, y).predict([[0.0], [1.0]]).tolist()
        for entry in control_entries(small)
    ]
    assert verdicts == [["common", "rare"], ["common", "common"], ["common", "rare"]]
