"""Properties of the decision rule, on true probabilities and through the default model."""

import numpy as np
import pytest
from sklearn.metrics import f1_score, precision_recall_curve

from qtriage import DQNClassifier, FusionClassifier
from qtriage.decision.class_weights import class_weights
from qtriage.decision.scores import HeldOut
from qtriage.models.calibration import softmax


def two_gaussians(rows, rare_rows, distance, seed=0):
    """The positions, and the scores that the true probabilities give."""
    labels = (np.arange(rows) < rare_rows).astype(int)
    x = np.random.default_rng(seed).normal(size=rows) + distance * labels
    logits = np.log(np.bincount(labels)) - (x[:, None] - [0, distance]) ** 2 / 2
    return x, HeldOut(softmax(logits), labels, np.ones(rows))


def weights_for(scores):
    return class_weights(scores, 10.0 * np.bincount(scores.labels))


def best_f1(labels, x):
    precision, recall, _ = precision_recall_curve(labels, x)
    return np.max(2 * precision * recall / (precision + recall).clip(1e-9))


@pytest.mark.parametrize("share", [0.0025, 0.005, 0.01, 0.02])
@pytest.mark.parametrize("distance", [1.5, 2.5, 4, 6])
def test_the_rare_class_gets_nearly_the_f1_of_the_best_threshold(share, distance):
    weights = weights_for(two_gaussians(20_000, 20_000 * share, distance)[1])
    x, fresh = two_gaussians(200_000, 200_000 * share, distance, seed=1)
    reached = f1_score(fresh.labels, (fresh.probabilities * weights).argmax(axis=1))
    assert reached > best_f1(fresh.labels, x) - 0.04


@pytest.mark.parametrize("kind", [FusionClassifier, DQNClassifier])
@pytest.mark.parametrize("share", [0.0025, 0.02])
def test_so_it_does_with_a_trained_model(kind, share):
    (x, scores), (new, fresh) = (two_gaussians(200_000, 200_000 * share, 3, s) for s in (0, 1))
    verdicts = kind().fit(x[:, None], scores.labels).predict(new[:, None])
    assert f1_score(fresh.labels, verdicts) > best_f1(fresh.labels, new) - 0.04


@pytest.mark.parametrize("kind", [FusionClassifier, DQNClassifier])
def test_noise_raises_next_to_no_alarms(kind):
    X, new = np.random.default_rng(0).normal(size=(2, 30_000, 6))
    assert kind().fit(X, np.arange(len(X)) < 60).predict(new).mean() < 0.001


@pytest.mark.parametrize("distance", [2.5, 6])
def test_a_few_rows_more_or_fewer_cause_no_jump(distance):
    sizes = np.unique(np.geomspace(100, 18_000, 60).astype(int))
    pairs = [[two_gaussians(20_000, size + more, distance)[1] for more in (0, 3)] for size in sizes]
    odds = np.array([[np.divide(*weights_for(scores)) for scores in pair] for pair in pairs])
    assert np.abs(np.log(odds[:, 1] / odds[:, 0])).max() < 0.1


def test_with_few_held_out_rows_the_weights_stay_near_a_mild_default():
    counts = np.array([100_000.0, 100.0])
    default = class_weights(None, counts)
    assert 1 < default[1] / default[0] < (counts[0] / counts[1]) ** 0.5

    def departure(rows):
        scores = HeldOut(*(part[rows] for part in held_out))
        return abs(np.log(np.divide(*class_weights(scores, counts)) / np.divide(*default)))

    held_out, tens = two_gaussians(20_000, 200, 1.5)[1], np.arange(20_000).reshape(10, -1).T[::20]
    assert np.mean([departure(rows) for rows in tens]) < departure(slice(None)) / 2


def test_with_three_classes_it_beats_a_fixed_exponent_at_either_end():
    rng, mix = np.random.default_rng(0), np.array([0.95, 0.045, 0.005])
    labels, centres = rng.choice(3, 20_000, p=mix), np.array([0, -4, 2])
    probabilities = softmax(np.log(mix) - (rng.normal(centres[labels])[:, None] - centres) ** 2 / 2)
    fitted = class_weights(HeldOut(probabilities, labels, np.ones(len(labels))), mix * 1e5)
    plain, strong, ours = (
        f1_score(labels, (probabilities * weights).argmax(axis=1), average="macro")
        for weights in (1, mix**-0.5, fitted)
    )
    assert ours > max(plain, strong) + 0.005
