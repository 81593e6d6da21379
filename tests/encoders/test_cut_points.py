import numpy as np
import pytest
from sklearn.metrics import f1_score
from sklearn.tree import DecisionTreeClassifier

from qtriage import DQNClassifier
from qtriage.encoders.cut_points import best_cut_points
from qtriage.encoders.piecewise import threshold_bins
from qtriage.qlearning.states import EncodedRows, SparseShape, states


@pytest.mark.parametrize("seed", range(5))
def test_the_cuts_are_those_of_an_entropy_tree_on_each_column(seed):
    rng = np.random.default_rng(seed)
    sample = rng.integers(40, size=(3, 5000)).astype(np.float32)
    labels = (sample[0] // 7 + (sample[1] > 30) + rng.integers(3, size=5000)).astype(int) % 4
    found = best_cut_points(sample, labels, 10_000)
    for column, cells in enumerate(sample):
        tree = DecisionTreeClassifier(criterion="entropy", max_depth=8).fit(cells[:, None], labels)
        cuts = ((found.below + found.above) / 2)[found.column == column]
        assert set(cuts) == set(tree.tree_.threshold[tree.tree_.feature == 0])


def test_the_best_cuts_fence_in_a_class_that_lives_at_one_value():
    sample = np.random.default_rng(0).integers(100, size=(4, 3000)).astype(np.float32)
    found = best_cut_points(sample, (sample[2] == 57).astype(int), 2)
    assert sorted(zip(*found, strict=True)) == [(2, 56, 57), (2, 57, 58)]


def test_a_step_gives_a_trained_value_the_same_input_after_rounding():
    values = np.tile(np.float32([3, 3.0001, 3.0002]), 50)[None]
    expansion = threshold_bins(values, np.ones(150), np.tile([0, 1, 0], 50), 8)
    exact, rounded = (
        states(EncodedRows.of_dense(cells.T), np.arange(3), expansion, SparseShape())
        for cells in (values, np.nextafter(values, np.float32(4)))
    )
    assert np.array_equal(exact, rounded)
    assert len(np.unique(exact, axis=0)) == 3


@pytest.mark.parametrize("values", [np.zeros((0, 9)), np.zeros((2, 9)), np.eye(9)])
def test_constants_and_flags_get_no_steps(values):
    assert not len(
        threshold_bins(values.astype(np.float32), np.ones(9), np.arange(9) % 2, 8).source
    )


def test_the_default_finds_a_rare_class_at_a_few_exact_sizes():
    sizes = np.random.default_rng(0).integers(1000, 1400, size=(12_000, 3))
    worm = np.isin(sizes[:, 1], [1111, 1234, 1301])
    stepped, smooth = (
        f1_score(worm[6000:], model.fit(sizes[:6000], worm[:6000]).predict(sizes[6000:]))
        for model in (DQNClassifier(), DQNClassifier(splits=0))
    )
    assert stepped > 0.95 > 0.6 > smooth
