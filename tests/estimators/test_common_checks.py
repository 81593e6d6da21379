from sklearn.utils.estimator_checks import parametrize_with_checks

from qtriage import DQNClassifier

SAMPLED = "a weight changes how often a row is drawn, so it matches repeats only on average"
EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": SAMPLED,
    "check_sample_weight_equivalence_on_sparse_data": SAMPLED,
}


@parametrize_with_checks([DQNClassifier()], expected_failed_checks=lambda _: EXPECTED_FAILURES)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)
