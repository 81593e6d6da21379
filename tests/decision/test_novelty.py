import numpy as np
import polars as pl
import pytest
from scipy.stats import expon

from qtriage import DQNClassifier, FusionClassifier, ShardedClassifier
from qtriage.data.examples import Examples
from qtriage.decision.distance import DIMENSIONS, Space, squared_distances
from qtriage.decision.novelty import Novelty, as_rank
from qtriage.decision.scores import HeldOut
from qtriage.decision.tail import Tail
from qtriage.errors import ModelError

SHORT = DQNClassifier(steps=150)


def as_features(cells):
    features = pl.from_numpy(cells.astype(np.float32), orient="row")
    return features, dict.fromkeys(features.columns, "number")


def fit(cells):
    features, kinds = as_features(cells)
    return Novelty.fit(Examples.of(features, kinds, pl.Series(np.arange(len(cells)) % 2))), features


def two_clusters(rows, seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=rows)
    return rng.normal(10 + 2 * y[:, None] * [1, -1, 0], 1), y


@pytest.mark.parametrize(
    "estimator",
    [
        SHORT,
        ShardedClassifier(SHORT, n_shards=2),
        FusionClassifier(["trees"], combine="vote", trees={"n_estimators": 30}, n_jobs=1),
    ],
    ids=["dqn", "sharded", "trees"],
)
def test_rows_like_the_training_rows_rank_evenly_and_far_ones_keep_their_order(estimator):
    model = estimator.fit(*two_clusters(8000, seed=0))
    ranks = model.novelty(two_clusters(4000, seed=1)[0])
    np.testing.assert_allclose(np.quantile(ranks, [0.25, 0.5, 0.9]), [0.25, 0.5, 0.9], atol=0.1)
    assert 0.002 < np.mean(ranks > 0.99) < 0.025
    far = model.novelty(np.array([[10, 10, size] for size in (30.0, 100, 1000)]))
    assert ranks.max() < far[0] < far[1] < far[2] < 1


def test_a_row_with_many_copies_is_not_strange_for_a_little_more_doubt():
    cells = np.random.default_rng(0).normal(10, 1, size=(5000, 3))
    cells[::15] = [14, 6, 14]
    features, kinds = as_features(cells)
    examples = Examples.of(features, kinds, pl.Series(np.arange(5000) % 2))
    doubts = np.where(np.arange(5000) % 15, np.random.default_rng(1).uniform(0, 0.1, 5000), 0.2)
    scores = HeldOut.of(examples, np.column_stack([doubts, 1 - doubts]))
    novelty = Novelty.fit(examples, 0, scores, examples.keys(0))
    assert 0.9 < as_rank(novelty.surprise(features[:1], np.array([[0.21, 0.79]])))[0] < 0.99


def test_a_tail_gives_true_shares_and_ties_their_middle_rank():
    values = np.random.default_rng(0).exponential(size=4000)
    found = Tail.fit(values, 1e-4).surprise(np.array([0.5, 2, 4, 12]))
    np.testing.assert_allclose(found, -expon.logsf([0.5, 2, 4, 12]), rtol=0.1)
    tied = Tail.fit(np.repeat([0.1, 0.1 + 1e-7, 0.3], [40, 40, 20]), 1e-4)
    np.testing.assert_allclose(np.exp(-tied.surprise(np.array([0.1, 0.3]))), [0.6, 0.1], atol=1e-3)


def test_folding_many_inputs_keeps_their_distances():
    flags = np.random.default_rng(0).random((50, 6 * DIMENSIONS)) < 0.05
    features, kinds = as_features(flags)
    points = Space.fit(features, kinds, np.zeros(50, int)).points(features)
    whole = np.column_stack([flags, np.ones(50)])
    whole /= np.linalg.norm(whole, axis=1, keepdims=True)
    errors = squared_distances(points, points) - squared_distances(whole, whole)
    assert points.shape == (50, DIMENSIONS)
    assert np.abs(errors).mean() < 0.12


def test_no_centre_is_a_training_row_even_one_that_is_far_off_and_repeated():
    cells = np.random.default_rng(0).normal(size=(600, 3))
    cells[::10] = 40
    novelty, features = fit(cells)
    assert novelty.distances(features).min() > 1e-6
    assert fit(np.tile(cells[:5], (50, 1)))[0] is None


def test_too_few_rows_for_novelty_are_refused_by_name():
    X, y = two_clusters(6, seed=0)
    with pytest.raises(ModelError, match="under a dozen different rows"):
        SHORT.fit(X, y).novelty(X)


@pytest.mark.parametrize("estimator", [SHORT, ShardedClassifier(SHORT, n_shards=2)], ids=str)
def test_one_class_sends_strange_rows_to_review_and_says_why(estimator):
    X, _ = two_clusters(2000, seed=0)
    model, strange = estimator.fit(X, ["benign"] * len(X)), np.array([[10, 10, 500.0]])
    assert np.mean([reason is None for reason in model.review(two_clusters(999, 1)[0])]) > 0.97
    assert model.review(strange).tolist() == ["unlike any training data"]
    assert model.explain(strange)["feature"][0] == "x2"
