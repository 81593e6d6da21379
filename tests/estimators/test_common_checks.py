"""scikit-learn's checks, on every estimator that the registry knows."""

from sklearn.utils.estimator_checks import parametrize_with_checks

import qtriage
from qtriage.estimators.base import Classifier
from qtriage.models.registry import find, kinds_with

ESTIMATORS = [find(kind, "estimator") for kind in kinds_with("estimator")]
# One check wants `predict` to name the likeliest class, as it does for certain at exponent 0.
LIKELIEST = qtriage.DQNClassifier(reward_exponent=0)
SETTINGS = {
    "FusionClassifier": {"trees": {"n_estimators": 8}},
    "ShardedClassifier": {"estimator": LIKELIEST, "n_shards": 2, "rare_rows": 0, "n_jobs": 1},
}
SAMPLED = "repeats of a row are drawn, held out and sharded one by one, and a weighted row as one"
EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": SAMPLED,
    "check_sample_weight_equivalence_on_sparse_data": SAMPLED,
}


def test_every_public_estimator_is_checked():
    public = (getattr(qtriage, name) for name in qtriage.__all__)
    classes = {each for each in public if isinstance(each, type) and issubclass(each, Classifier)}
    assert classes == set(ESTIMATORS)


@parametrize_with_checks(
    [kind(**SETTINGS.get(kind.__name__, {})) for kind in ESTIMATORS],
    expected_failed_checks=lambda _: EXPECTED_FAILURES,
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)
