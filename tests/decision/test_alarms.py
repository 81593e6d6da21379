import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from qtriage.decision.alarms import Alarm, lowest_budget


def benign_rows(threat):
    return np.column_stack([1 - threat, threat])


def fit(threat, budget, weights=None):
    weights = np.ones(len(threat)) if weights is None else weights
    return Alarm.fit(benign_rows(threat), weights, 0, np.array([0.0, 1.0]), budget)


def alarms(alarm, threat):
    return alarm.values(benign_rows(threat), benign_rows(threat)).argmax(axis=1) == 1


@given(rows=st.integers(1, 3000), budget=st.floats(0.001, 0.5), levels=st.sampled_from([2, 10**9]))
def test_the_rate_that_is_reported_is_that_of_the_verdicts(rows, budget, levels):
    threat = np.random.default_rng(rows).integers(levels + 1, size=rows) / levels
    alarm = fit(threat, budget)
    reached, count = alarm.reached, int(alarms(alarm, threat).sum())
    interval = binomtest(count, rows).proportion_ci(method="wilson")
    assert (reached.rate, reached.low, reached.high) == pytest.approx(
        (count / rows, *interval), abs=1e-6
    )
    assert reached.within_budget or (count == 0 and budget < lowest_budget(rows))
    if levels > 2:
        assert binomtest(count + 1, rows).proportion_ci(method="wilson").high > budget


def test_the_true_rate_is_seldom_over_the_budget():
    rng, grid = np.random.default_rng(0), np.linspace(0, 1, 10_001)
    rates = np.array([alarms(fit(rng.random(2000), 0.01), grid).mean() for _ in range(200)])
    assert np.mean(rates > 0.01) < 0.05
    assert rates.mean() > 0.004


def test_a_spare_budget_is_not_spent_on_rows_that_are_all_but_surely_benign():
    threat = np.geomspace(1e-12, 1e-7, 1000)
    assert not alarms(fit(threat, 0.1), threat + 1e-6).any()


def test_heavy_rows_count_for_more():
    threat = np.linspace(0.01, 0.99, 1000)
    weighted = fit(threat, 0.2, np.where(threat > 0.9, 10.0, 1.0))
    assert weighted.threshold > fit(threat, 0.2).threshold
    assert weighted.reached.rows < 1000
