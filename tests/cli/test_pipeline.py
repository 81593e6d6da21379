"""The command and Python are one pipeline, and a new kind of model joins all of it."""

import pickle
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.model_selection import train_test_split

from qtriage import DQNClassifier, FusionClassifier, ShardedClassifier, load, read
from qtriage.errors import DataError, ModelError
from qtriage.models import registry
from qtriage.models.file import to_bytes
from qtriage.models.trees.learner import TreeLearner
from qtriage.server.records import RecordScorer

DQN = DQNClassifier(steps=40)
FUSION = FusionClassifier(dqn={"steps": 40}, trees={"n_estimators": 3}, combine="vote")
BUDGET = {"benign": "benign", "max_false_alarms": 0.05, "abstain": True}


@pytest.mark.parametrize(
    ("estimator", "options"),
    [
        (DQN, "--model dqn --set steps=40"),
        (
            clone(DQN).set_params(**BUDGET),
            "--model dqn --set steps=40 --benign benign --max-false-alarms 5% --abstain",
        ),
        (FUSION, "--model fusion --set combine=vote --set trees.n_estimators=3 --set dqn.steps=40"),
        (ShardedClassifier(DQN, 2), "--shards 2 --set steps=40"),
    ],
)
def test_the_command_and_python_write_the_same_bytes(qtriage, saved, flows, estimator, options):
    qtriage("train", saved(flows.reverse()), "-o", "command", *options.split())
    data = read(saved(flows))
    ids = {"ids": data.ids} if isinstance(estimator, ShardedClassifier) else {}
    estimator = clone(estimator).fit(data.X, data.y, **ids)
    assert to_bytes(estimator.model_) == Path("command/model.safetensors").read_bytes()


def test_a_model_of_rows_that_were_read_remembers_their_files(qtriage, tmp_path):
    states = ["SF", "S0"] * 40
    log = pl.DataFrame({"ts": 1e9, "uid": [f"C{row}" for row in range(80)], "proto": "tcp"})
    ends = {"id.orig_h": "10.0.0.1", "id.orig_p": 5, "id.resp_h": "10.0.0.2", "id.resp_p": 80}
    log = log.with_columns(conn_state=pl.Series(states), **{k: pl.lit(v) for k, v in ends.items()})
    log.with_columns(verdict=pl.Series(["good", "bad"] * 40)).write_ndjson(tmp_path / "conn.log")
    data = read("conn.log", target="verdict")
    X, _, y, _ = train_test_split(pickle.loads(pickle.dumps(data.X)), data.y, random_state=0)
    DQNClassifier(steps=100).fit(X, y).save("model")

    assert qtriage("evaluate", "model", "conn.log", "--json").json()["macro_f1"] == 1
    verdict = RecordScorer(load("model").model_).score_one(log[1].write_ndjson().encode())
    assert (verdict.id, verdict.prediction) == ("C1", "bad")


def test_rows_that_were_read_take_any_labels_and_lack_the_columns_left_out(saved, flows):
    data = read(saved(flows))
    sharded = ShardedClassifier(DQN, 2)
    assert clone(sharded).fit(data.X, data.y == "benign").classes_.tolist() == [False, True]
    with pytest.raises(DataError, match="'src_ip' is missing"):
        sharded.set_params(shard_by="src_ip").fit(data.X, data.y)


@pytest.mark.parametrize("estimator", [DQN, FUSION, ShardedClassifier(DQN, 2)])
def test_a_clone_of_a_loaded_model_trains_the_same_model(flows, tmp_path, estimator):
    X, y = flows.drop("label"), flows["label"]
    estimator = clone(estimator).set_params(keep=["src_ip"], kinds={"packets": "category"})
    estimator.fit(X, y).save(tmp_path)
    loaded = load(tmp_path)
    assert loaded.n_features_in_ == estimator.n_features_in_ == X.width
    assert loaded.feature_names_in_.tolist() == X.columns
    assert to_bytes(clone(loaded).fit(X, y).model_) == to_bytes(estimator.model_)


def test_an_operating_point_costs_a_fusion_no_more_training(flows, monkeypatch):
    fits, fit = [], TreeLearner.fit_holding_out
    monkeypatch.setattr("qtriage.workers._in_worker", True)
    monkeypatch.setattr(
        TreeLearner, "fit_holding_out", lambda *arguments: fits.append(1) or fit(*arguments)
    )
    for folds, budget in (None, 0.2), (3, 0.01):
        fits.clear()
        fusion = clone(FUSION).set_params(folds=folds, **BUDGET | {"max_false_alarms": budget})
        fusion.fit(flows.drop("label"), flows["label"])
        assert len(fits) == (folds or 1)


@pytest.mark.parametrize(
    ("options", "model"),
    [
        ("", "fusion"),
        ("--set reward_exponent=1 --set dqn.steps=5", "fusion"),
        ("--preset fusion-paper", "fusion"),
        ("--set steps=5", "dqn"),
        ("--device cpu", "dqn"),
        ("--preset sinner", "dqn"),
        ("--shards 2", "dqn"),
        ("--shards 2 --model fusion", "fusion"),
    ],
)
def test_options_that_belong_to_the_dqn_mean_the_dqn(
    qtriage, saved, flows, monkeypatch, options, model
):
    def refuse(specification, *_, **options):
        raise DataError(f"It is {specification.learner.model}.")

    monkeypatch.setattr("qtriage.pipeline.fitting.fit", refuse)
    monkeypatch.setattr("qtriage.workers.warm_up", lambda *_: None)
    result = qtriage("train", saved(flows), "-o", "model", *options.split(), status=3)
    assert f"It is {model}." in result.err


def test_tune_takes_the_operating_point(qtriage, saved, flows):
    options = "--model", "dqn", "--set", "steps=40", "--trials", "1", "--jobs", "1", "--json"
    plain = qtriage("tune", saved(flows), "-o", "plain", *options).json()
    wary = qtriage("tune", "flows.csv", "-o", "wary", *options, "--abstain").json()
    assert wary["untuned_macro_f1"] < plain["untuned_macro_f1"]


def test_a_kind_of_model_takes_one_folder_and_one_line(qtriage, saved, flows, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "models" / "toy_kind")
    monkeypatch.setitem(registry.KINDS, "centroids", "centroids")
    monkeypatch.setattr("qtriage.workers._in_worker", True)  # Running workers lack that path.
    toy, path = ("--model", "centroids", "--set", "shrinkage=0.5"), saved(flows)

    qtriage("train", path, "-o", "whole", *toy, "--benign", "benign", "--max-false-alarms", "20%")
    assert qtriage("evaluate", "whole", path, "--json").json()["accuracy"] > 0.7
    verdicts = qtriage("predict", "whole", path, "--explain").csv()["prediction"]
    assert (load("whole").shrinkage, verdicts.to_list()) == (
        0.5,
        list(load("whole").predict(flows)),
    )

    qtriage("train", path, "-o", "sharded", *toy, "--shards", "3")
    load("sharded").forget(flows["id"][0])
    qtriage("train", saved(flows[1:]), "-o", "fresh", *toy, "--shards", "3")
    assert np.array_equal(load("sharded").q_values(flows), load("fresh").q_values(flows))

    monkeypatch.delitem(registry.KINDS, "centroids")
    with pytest.raises(ModelError, match="no model of the kind 'centroids'"):
        load("whole")
