from pathlib import Path

import numpy as np
import polars as pl
import pytest

from qtriage import DQNClassifier, FusionClassifier, load
from qtriage.data.synthetic import synthetic_flows
from qtriage.decision.costs import read_costs
from qtriage.decision.point import cost_rewards
from qtriage.errors import SettingsError

STEPS = "--set", "steps=200"


def test_a_budget_holds_on_new_rows_and_moves_no_probability(qtriage, saved, flows, model):
    budget = "--benign", "Benign", "--max-false-alarms", "2%"
    assert "of 800 held-out" in qtriage("train", saved(flows), "-o", "m", *STEPS, *budget).err
    new, fitted = synthetic_flows(seed=1), load("m")
    verdicts, benign = fitted.predict(new), (new["label"] == "benign").to_numpy()
    assert 0.002 < np.mean(verdicts[benign] != "benign") <= 0.02
    assert np.mean(verdicts[~benign] != "benign") > 0.8
    assert np.array_equal(fitted.predict_proba(new), load(model).predict_proba(new))
    assert np.array_equal(fitted.classes_[fitted.decision_function(new).argmax(axis=1)], verdicts)
    assert (fitted.benign, fitted.max_false_alarms) == ("Benign", 0.02)


def test_too_few_benign_rows_are_refused_with_the_lowest_rate_that_works(flows):
    fusion = FusionClassifier(
        ["trees"], combine="vote", folds=1, trees={"n_estimators": 2}, n_jobs=1
    )
    X, y = flows.drop("label"), flows["label"]
    with pytest.raises(SettingsError, match=r"800 held-out .* lowest rate .* is 0\.48%"):
        fusion.set_params(benign="benign", max_false_alarms=0.001).fit(X, y)
    assert (
        fusion.set_params(max_false_alarms="0.48%").fit(X, y).model_.policy.alarm.reached.rate == 0
    )


def test_costs_give_the_verdict_of_least_expected_cost(qtriage, saved, flows, model):
    Path("costs.csv").write_text("true,predicted,cost\nScan,benign,500\n")
    qtriage("train", saved(flows), "-o", "m", *STEPS, "--costs", "costs.csv")
    costs, plain = 1 - np.eye(5), load(model)
    costs[4, 0] = 500
    expected = plain.classes_[(plain.predict_proba(flows) @ costs).argmin(axis=1)]
    assert qtriage("predict", "m", "flows.csv").csv()["prediction"].to_list() == expected.tolist()
    assert not np.array_equal(expected, plain.predict(flows))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("long.csv", "Cost;True;Predicted\n2,5;a;b\n9;b;a\n"),
        ("matrix.csv", ",a,b\na,,2.5\nb,9,\n"),
        ("nested.json", '{"a": {"b": 2.5}, "b": {"a": 9}}'),
    ],
)
def test_each_layout_of_costs_means_the_same(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    point = DQNClassifier(costs=read_costs(tmp_path / name)).operating_point()
    assert cost_rewards(point.costs, ["a", "b"]).tolist() == [[0, -2.5], [-9, 0]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--benign benign", "needs both"),
        ("--benign benign --max-false-alarms 5", "such as 0.1%"),
        ("--benign normal --max-false-alarms 1%", "'normal', but the classes are 'benign'"),
        ("--costs stranger.csv", "The costs name 'worm'"),
        ("--costs word.csv", "'scan' for 'benign' is 'high'"),
        ("--costs twice.csv", "two costs"),
    ],
)
def test_a_point_that_cannot_be_met_is_refused(qtriage, saved, flows, options, message):
    files = {"stranger": "worm,scan,2", "word": "scan,benign,high", "twice": "a,b,1\na,b,2"}
    for name, rows in files.items():
        Path(f"{name}.csv").write_text(f"true,predicted,cost\n{rows}\n")
    assert message in qtriage("train", saved(flows), "-o", "m", *options.split(), status=2).err


def test_abstention_sends_strange_and_unsure_rows_to_review(qtriage, saved, flows):
    qtriage("train", saved(flows), "-o", "m", *STEPS, "--abstain")
    usual = synthetic_flows(seed=1).gather_every(10)
    strange = usual.with_columns(packets=10**7, bytes_sent=0, recent_flows=10**6)
    lines = qtriage(
        "predict", "m", saved(pl.concat([usual, strange], how="vertical_relaxed"))
    ).csv()
    assert set(lines[2000:]["prediction", "note"].rows()) == {
        ("review", "unlike any training data")
    }
    notes = lines["note"][:2000]
    assert 0 < (notes == "the model is unsure").sum() < notes.count() < 200
    sure = load("m").predict_proba(usual).max(axis=1)
    assert (
        sure[(notes == "the model is unsure").fill_null(False)].max() < sure[notes.is_null()].min()
    )
