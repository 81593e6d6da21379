"""Rows are scored a part at a time, since their scores take rows times classes of memory."""

import numpy as np
import polars as pl
import pytest

from qtriage import evaluate, load
from qtriage.models.dqn.scorer import DQNScorer

ROWS_AT_ONCE = 90


@pytest.fixture
def in_parts(monkeypatch):
    """From its call on, there is room for few probabilities, and the scorer holds to that."""
    score = DQNScorer.score

    def bounded(self, features):
        assert features.height <= ROWS_AT_ONCE
        return score(self, features)

    def start():
        monkeypatch.setattr("qtriage.models.model._PROBABILITIES_AT_ONCE", 5 * ROWS_AT_ONCE)
        monkeypatch.setattr(DQNScorer, "score", bounded)

    return start


def test_verdicts_and_explanations_are_those_of_one_batch(qtriage, saved, flows, model, in_parts):
    rows = flows.gather_every(5)
    lines = qtriage("predict", model, saved(rows), "--explain").csv()
    probabilities, effects = load(model).predict_proba(rows), load(model).explain(rows)
    in_parts()
    again = qtriage("predict", model, saved(rows), "--explain").csv()
    assert again["id", "prediction", "note"].equals(lines["id", "prediction", "note"])
    assert (again["explanation"] == lines["explanation"]).mean() > 0.98  # Rounding can differ.
    np.testing.assert_allclose(load(model).predict_proba(rows), probabilities)
    assert load(model).explain(rows).height == effects.height


def test_the_figures_are_those_of_one_batch(saved, flows, model, in_parts):
    odd = {0: "Worm", 200: "worm", 400: "worm", 401: None, 600: "SCAN", 800: "flood"}
    path = saved(flows.with_columns(flows["label"].clone().scatter(list(odd), list(odd.values()))))
    whole = evaluate(model, path)
    in_parts()
    found = evaluate(model, path)
    assert (found.metrics.rows, found.metrics.per_class["worm"].support) == (999, 3)
    assert (found.notes, found.metrics.confusion) == (whole.notes, whole.metrics.confusion)
    assert [each["row"] for each in found.mistakes] == [each["row"] for each in whole.mistakes]
    for figure in "macro_f1", "roc_auc", "pr_auc", "log_loss", "calibration_error":
        assert getattr(found.metrics, figure) == pytest.approx(getattr(whole.metrics, figure))


def test_binned_areas_are_told_of_and_drawn(qtriage, saved, flows, model, monkeypatch):
    path = saved(flows.with_columns(pl.col("label").shuffle(0)))
    exact = qtriage("evaluate", model, path, "--json").json()
    monkeypatch.setattr("qtriage.evaluation.rankings.EXACT_ROWS", 10)
    binned = qtriage("evaluate", model, path, "--json", "--html", "page.html").json()
    assert binned["roc_auc"] == pytest.approx(exact["roc_auc"], abs=1e-3)
    assert ["fine bins" in "".join(each["notes"]) for each in (exact, binned)] == [False, True]
