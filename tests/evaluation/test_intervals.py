import numpy as np
import polars as pl
import pytest

from qtriage.evaluation.intervals import confidence_intervals
from qtriage.evaluation.metrics import Outcomes


def intervals(hits, copies=1, grouped=True):
    """Two equal classes, of which `hits` in 100 are right."""
    truth = np.repeat(np.tile([0, 1], 100), copies)
    right = np.repeat(np.arange(200) < 2 * hits, copies)
    labels, verdicts = (pl.Series(codes).cast(str) for codes in (truth, truth ^ ~right))
    groups = np.arange(len(truth)) // (copies if grouped else 1)
    return confidence_intervals(Outcomes(labels, verdicts, "01", np.eye(2)[truth]), groups, 0)


def test_the_width_is_that_of_a_binomial_share():
    margin = 1.96 * np.sqrt(0.8 * 0.2 / 200)
    assert intervals(80).macro_f1 == pytest.approx((0.8 - margin, 0.8 + margin), abs=0.01)


def test_copies_of_a_row_are_no_further_evidence():
    assert intervals(80, copies=25).macro_f1 == pytest.approx(intervals(80).macro_f1)
    assert intervals(80, copies=25).recall == intervals(80).recall
    assert intervals(80, copies=25, grouped=False).macro_f1[0] > 0.78


def test_a_perfect_recall_still_has_room_below_it():
    assert intervals(100).recall["0"] == pytest.approx((100 / (100 + 1.96**2), 1), abs=1e-4)
