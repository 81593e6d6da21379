import pytest

from qtriage.errors import DataError
from qtriage.evaluation.statistics import compare_paired
from qtriage.studies.fusion.published import NSL_KDD, UNSW_NB15


@pytest.mark.parametrize(
    ("published", "measure", "t", "p"),
    [
        (NSL_KDD, "macro_f1", 5.0971, 0.0070),
        (NSL_KDD, "weighted_f1", 6.0187, 0.0038),
        (UNSW_NB15, "macro_f1", -6.7754, 0.0025),
        (UNSW_NB15, "weighted_f1", 5.6754, 0.0048),
    ],
)
def test_the_papers_scores_give_its_tests(published, measure, t, p):
    found = compare_paired(published.base[measure], published.fused[measure])
    assert found.t == pytest.approx(t, abs=0.01)  # Its scores are printed to four decimals.
    assert found.p == pytest.approx(p, abs=1e-4)
    assert min(found.normality) > 0.05


def test_an_outlier_fails_the_test_of_normality():
    even, skewed = [0.1, 0.2, 0.3, 0.4, 0.5], [0.5, 0.501, 0.502, 0.503, 0.9]
    first, second = compare_paired(even, skewed).normality
    assert second < 0.05 < first


def test_a_constant_difference_has_no_statistic():
    found = compare_paired([0.1, 0.2, 0.3], [0.2, 0.3, 0.4])
    assert (found.t, found.p, found.normality) == (None, None, (None, None))
    assert found.difference == pytest.approx(0.1)


def test_unpaired_scores_are_refused():
    with pytest.raises(DataError, match="2 and 1"):
        compare_paired([0.1, 0.2], [0.3])
