import numpy as np
import pytest
from sklearn.metrics import f1_score

from qtriage.decision.class_weights import decide, expect
from qtriage.decision.scores import HeldOut
from qtriage.models.calibration import softmax

ROWS = 200_000


def two_gaussians(rare_rows, distance):
    counts, labels = np.array([ROWS - rare_rows, rare_rows], float), np.arange(ROWS) < rare_rows
    x = np.random.default_rng(0).normal(size=ROWS) + distance * labels
    probabilities = softmax(np.log(counts) - (x[:, None] - [0, distance]) ** 2 / 2)
    return HeldOut(probabilities, labels.astype(int), np.ones(ROWS)), counts


def exponent_of(table, counts):
    return np.log(table[1, 1] / table[0, 0]) / np.log(counts[0] / counts[1])


@pytest.mark.parametrize("choose", [decide, expect])
@pytest.mark.parametrize(
    ("rare_rows", "distance", "exponents"),
    [(1500, 2, (0.15, 0.35)), (1500, 8, (0.999, 1.001)), (20_000, 8, (0, 0.01))],
)
def test_verdicts_lean_fully_only_to_a_rare_class_that_stands_apart(
    choose, rare_rows, distance, exponents
):
    scores, counts = two_gaussians(rare_rows, distance)
    assert exponents[0] < exponent_of(choose(scores, counts).rewards, counts) < exponents[1]


@pytest.mark.parametrize("choose", [decide, expect])
def test_leaning_stops_before_false_alarms_drown_a_rare_class(choose):
    scores, counts = two_gaussians(200, 5.5)

    def f1(stakes):
        return f1_score(scores.labels, (scores.probabilities * stakes).argmax(axis=1))

    table = choose(scores, counts).rewards
    assert exponent_of(table, counts) > 0.25
    assert f1(1 / counts) + 0.3 < f1(1) - 0.13 < f1(table.diagonal())


def test_where_classes_overlap_the_trained_rows_set_the_reward():
    (held, counts), (trained, _) = two_gaussians(1500, 2), two_gaussians(1500, 1)
    both = expect(held, counts, trained).rewards
    assert np.array_equal(both, expect(trained, counts).rewards)
    assert not np.allclose(both, expect(held, counts).rewards)


def test_rows_that_were_learnt_by_heart_set_no_reward():
    (held, counts), (trained, _) = two_gaussians(1500, 2), two_gaussians(1500, 6)
    assert np.array_equal(expect(held, counts, trained).rewards, expect(held, counts).rewards)
