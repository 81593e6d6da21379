import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

from qtriage.evaluation.metrics import Outcomes, expected_calibration_error, measure, pool

CLASSES = ["a", "b", "c"]


def outcomes(labels, verdicts):
    probabilities = np.random.default_rng(0).dirichlet([1, 1, 1], len(labels))
    return Outcomes(pl.Series(list(labels)), pl.Series(list(verdicts)), CLASSES, probabilities)


@given(
    st.lists(st.tuples(st.sampled_from("abcz"), st.sampled_from("abc")), min_size=1, max_size=30)
)
def test_f1_is_scikit_learns_over_the_classes_in_the_labels(pairs):
    labels, verdicts = map(list, zip(*pairs, strict=True))
    found = measure(outcomes(labels, verdicts))
    for average, ours in ("macro", found.macro_f1), ("weighted", found.weighted_f1):
        theirs = reference.f1_score(labels, verdicts, labels=sorted(set(labels)), average=average)
        assert ours == pytest.approx(theirs)


def test_probability_scores_are_scikit_learns():
    labels = list("aabbbcccc" * 5)
    sample = outcomes(labels, labels)
    found = measure(sample)
    assert found.log_loss == pytest.approx(reference.log_loss(labels, sample.probabilities))
    area = reference.roc_auc_score(labels, sample.probabilities, multi_class="ovr")
    assert found.roc_auc == pytest.approx(area)


def test_an_untrained_class_is_missed_an_absent_one_is_named_and_the_rarest_is_first():
    found = measure(outcomes("aaaz", ["a", "b", "review", "a"]))
    assert (found.untrained_classes, found.absent_classes) == (["z"], ["b", "c"])
    assert found.confusion.labels == ["z", "a"]
    assert found.confusion.verdicts == ["z", "a", "b", "review"]
    assert found.confusion.counts == [[0, 1, 0, 0], [0, 1, 1, 1]]
    assert (found.per_class["a"].precision, found.per_class["z"].recall) == (0.5, 0)


def test_calibration_error_is_the_gap_between_confidence_and_accuracy():
    probabilities = np.array([[0.9, 0.1]] * 10 + [[0.3, 0.7]] * 10)
    truth = np.array([0] * 5 + [1] * 5 + [1] * 10)
    assert expected_calibration_error(truth, probabilities) == pytest.approx((0.4 + 0.3) / 2)


def test_pooling_lines_up_folds_that_know_different_classes():
    label = pl.Series(["b"])
    folds = [Outcomes(label, label, names, np.array([[0.25, 0.75]])) for names in ("ab", "cb")]
    assert pool(folds).probabilities.tolist() == [[0.25, 0.75, 0], [0, 0.75, 0.25]]
