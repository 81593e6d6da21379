import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

from qtriage.evaluation.metrics import Outcomes, Totals, measure, pool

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
    labels = pl.Series(["a"] * 5 + ["b"] * 15)
    found = measure(Outcomes(labels, labels, "ab", probabilities))
    assert found.calibration_error == pytest.approx((0.4 + 0.3) / 2)


def test_pooling_lines_up_folds_that_know_different_classes():
    label = pl.Series(["b"])
    folds = [Outcomes(label, label, names, np.array([[0.25, 0.75]])) for names in ("ab", "cb")]
    assert pool(folds).probabilities.tolist() == [[0.25, 0.75, 0], [0, 0.75, 0.25]]


def test_past_the_limit_areas_come_from_bins_and_agree(monkeypatch):
    monkeypatch.setattr("qtriage.evaluation.rankings.EXACT_SCORES", 3000)
    monkeypatch.setattr("qtriage.evaluation.rankings._MOST_BINS", 9000)  # As with 900 classes.
    generator = np.random.default_rng(0)
    truth = generator.choice(4, 5000, p=[0.9, 0.07, 0.01, 0.02])
    odds = np.exp(generator.normal(6 * np.eye(4)[truth, :3], 5))
    scores = (odds / odds.sum(axis=1, keepdims=True)).astype(np.float32)
    scores[:3] = np.eye(3)
    names = pl.Series([*CLASSES, "z"])
    whole = Outcomes(names.gather(truth), names.gather(scores.argmax(axis=1)), CLASSES, scores)
    totals = Totals(CLASSES)
    for batch in range(10):
        totals.add(whole.filter(np.arange(5000) // 500 == batch))
        assert totals.rankings.binned == (batch >= 2)
    found, exact = totals.metrics(), measure(whole)
    assert found.confusion == exact.confusion
    assert found.log_loss == pytest.approx(exact.log_loss)
    assert found.calibration_error == pytest.approx(exact.calibration_error)
    for name, own in found.per_class.items():
        assert own.roc_auc == pytest.approx(exact.per_class[name].roc_auc, abs=1e-4)
        assert own.pr_auc == pytest.approx(exact.per_class[name].pr_auc, abs=1e-3)
