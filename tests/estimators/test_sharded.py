import numpy as np
import polars as pl
from msgspec.structs import replace
from sklearn.utils.estimator_checks import parametrize_with_checks

from qtriage import DQNClassifier, ShardedClassifier
from qtriage.workflows.synthetic import synthetic_flows

PLACED = "repeats of a row go to several shards, and one weighted row to one"
EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": PLACED,
    "check_sample_weight_equivalence_on_sparse_data": PLACED,
}


@parametrize_with_checks(
    [ShardedClassifier(n_shards=2, rare_rows=0, n_jobs=1)],
    expected_failed_checks=lambda _: EXPECTED_FAILURES,
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_copies_leave_the_probabilities_at_the_true_class_mix():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(3000, 2)), np.arange(3000) < 150
    model = ShardedClassifier(n_jobs=1).fit(X, y)
    assert "True to 5" in model.model_.notes[-1]
    assert abs(model.predict_proba(X)[:, 1].mean() - 0.05) < 0.02


def test_the_learner_alone_trains_shards_that_find_the_classes():
    flows = synthetic_flows().gather_every(20)
    X, y = flows.drop("label"), flows["label"]
    estimator = ShardedClassifier(DQNClassifier(steps=100), 2, n_jobs=1)
    examples = estimator.examples(X, y)
    scorer = estimator.learner().fit(examples).scorer
    assert len(scorer.shards) == 2
    assert np.mean(scorer.score(examples.features).values.argmax(axis=1) == examples.labels) > 0.9


def test_a_class_that_one_shard_alone_has_is_still_found():
    rng, kind = np.random.default_rng(0), np.arange(900) % 3
    site = np.where(kind == 2, "south", rng.choice(["north", "south"], 900))
    X = pl.DataFrame({"size": rng.normal(4 * (kind == 2) - 4 * (kind == 1)), "site": site})
    model = ShardedClassifier(n_shards=3, shard_by="site", n_jobs=1).fit(X, kind)
    assert (model.model_.scorer.counts[:, 2] > 0).tolist() == [True, False]
    for geometric in (False, True):
        scorer = replace(model.model_.scorer, geometric=geometric)
        verdicts = scorer.score(X.cast({"size": pl.Float32})).values.argmax(axis=1)
        assert np.mean(verdicts[kind == 2] == 2) > 0.5
