import numpy as np
import polars as pl
import pytest

from qtriage import DQNClassifier
from qtriage.models import explanation
from qtriage.schema.conform import conform

ROWS = 600
PLANTED = {"number": "n3", "category": "proto", "call": "Kernel32.CryptEncrypt"}


@pytest.fixture(scope="module")
def planted():
    """Three classes that one number, one category and one call give away, and a plain one."""
    rng, y = np.random.default_rng(0), np.resize([*PLANTED, "plain"], ROWS)
    calls = rng.choice([f"NtCall{letter}" for letter in "ABCDEFGH"], (ROWS, 6)).astype(object)
    calls[y == "call", 2] = calls[y == "call", 4] = PLANTED["call"]
    X = pl.DataFrame({f"n{at}": rng.random(ROWS).round(2) for at in range(6)}).with_columns(
        pl.col("n3") + 5 * (y == "number"),
        proto=np.where(y == "category", "gre", rng.choice(["tcp", "udp"], ROWS)),
        zone=rng.choice(["in", "out"], ROWS),
        api=pl.Series(calls.tolist()),
    )
    return DQNClassifier(steps=150, hidden=(32,), keep=X.columns).fit(X, y), X, y


def test_the_planted_signal_comes_first_in_each_row_and_overall(planted):
    fitted, X, y = planted
    first = fitted.explain(X).group_by("row", maintain_order=True).first()["feature"].to_numpy()
    for label, name in PLANTED.items():
        assert np.mean(first[y == label] == name) > 0.95
    overall = explanation.importance(fitted.model_, conform(X, fitted.model_.schema))
    assert set(list(overall)[:3]) == set(PLANTED.values())


def test_a_rows_explanation_does_not_depend_on_its_batch(planted, monkeypatch):
    fitted, X, _ = planted
    features, verdicts = conform(X[:8], fitted.model_.schema), np.resize([2, 1, 0, 3], 8)
    whole = explanation.explanations(fitted.model_, features, verdicts).to_list()
    monkeypatch.setattr(explanation, "_CELLS_AT_ONCE", 100)
    assert explanation.explanations(fitted.model_, features, verdicts).to_list() == whole
    starts = [f"n3={X['n3'][0]:g}", "proto=gre", PLANTED["call"]]
    assert [text.partition(" (+")[0] for text in whole[:3]] == starts


def test_a_table_of_one_number_is_explained():
    X = np.arange(60.0)[:, None]
    fitted = DQNClassifier(steps=64, hidden=(16,)).fit(X, X[:, 0] > 30)
    assert fitted.explain(X[-1:]).filter(pl.col("effect") > 0).row(0)[:3] == (0, "x0", "59")


def test_one_call_late_in_a_very_long_trace_is_still_named(planted):
    fitted, X, _ = planted
    calls = ["NtCallA", "NtCallB"] * 100_000
    calls[150_001] = PLANTED["call"]
    long = X[3].with_columns(api=pl.Series([calls]))
    named = fitted.explain(long).filter(pl.col("value").is_null())["feature"]
    assert set(named) == set(calls)


def test_a_calls_effect_is_the_fall_in_log_odds_without_it(planted):
    fitted, X, _ = planted
    without = X[2].with_columns(pl.col("api").list.filter(pl.element() != PLANTED["call"]))
    shares = fitted.predict_proba(pl.concat([X[2], without]))[:, 0]
    odds = np.log(shares / (1 - shares))
    assert fitted.explain(X[2])["effect"][0] == pytest.approx(odds[0] - odds[1], abs=1e-3)
