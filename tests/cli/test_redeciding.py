"""Another exponent, other costs or another budget, for a model that is trained already."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone

from qtriage import DQNClassifier, FusionClassifier, ShardedClassifier, load
from qtriage.data.synthetic import synthetic_flows
from qtriage.models.file import read_model
from qtriage.schema.conform import conform

FLOWS = synthetic_flows().drop("row", "src_ip", "recent_flows")
X, y = FLOWS.drop("label"), FLOWS["label"]
FUSION = FusionClassifier(dqn={"steps": 150}, trees={"n_estimators": 5}, combine="vote")
COSTS = {"exfiltration": {"benign": 50}}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fusion")
    clone(FUSION).fit(X, y).save(folder)
    return folder


@pytest.mark.parametrize(
    "decision",
    [{"reward_exponent": 1}, {"costs": COSTS}, {"benign": "benign", "max_false_alarms": 0.02}],
)
def test_the_verdicts_are_those_of_a_model_that_was_trained_so(trained, decision):
    model = load(trained)
    verdicts = model.predict(X, **decision)
    assert np.array_equal(verdicts, clone(FUSION).set_params(**decision).fit(X, y).predict(X))
    assert not np.array_equal(verdicts, model.predict(X))


def test_shards_take_a_budget_on_their_pooled_scores():
    model = ShardedClassifier(DQNClassifier(steps=100), 2, n_jobs=1).fit(X, y)
    new = synthetic_flows(seed=1).filter(label="benign")
    alarms = model.predict(new, benign="benign", max_false_alarms="5%") != "benign"
    assert 0.02 < alarms.mean() < 0.05


def test_every_command_that_scores_takes_it(qtriage, trained, saved, serving):
    before, rows = (trained / "model.safetensors").read_bytes(), FLOWS.gather_every(10)
    option, path = ("--reward-exponent", "1"), saved(rows)
    expected, usual = (load(trained).predict(rows, reward_exponent=each) for each in (1, None))
    assert qtriage("predict", trained, path, *option).csv()["prediction"].to_list() == [*expected]
    accuracy = qtriage("evaluate", trained, path, "--json", *option).json()["accuracy"]
    assert accuracy == pytest.approx(np.mean(expected == rows["label"].to_numpy()))
    with serving(trained, *option) as ask:
        moved = int(np.argmax(expected != usual))
        assert ask("/predict", rows.row(moved, named=True)).json()["prediction"] == expected[moved]
    assert (trained / "model.safetensors").read_bytes() == before

    checking = pytest.importorskip("qtriage.export.checking")
    qtriage("export", trained, "--onnx", "model.onnx", *option)
    features = conform(rows, read_model(trained).schema)
    assert [*checking.run(Path("model.onnx").read_bytes(), features)[0]] == [*expected]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--reward-exponent -1", "from 0 to 10"),
        ("--reward-exponent nan", "from 0 to 10"),
        ("--benign nobody --max-false-alarms 1%", "the classes are"),
        ("--benign benign --max-false-alarms 0.01%", "lowest rate that they support"),
    ],
)
def test_what_cannot_be_had_is_refused(qtriage, trained, saved, options, cause):
    assert cause in qtriage("predict", trained, saved(X[:3]), *options.split(), status=2).err


def test_a_released_model_takes_an_exponent_but_has_no_scores_for_a_budget(tmp_path):
    released = Path(__file__).parents[1] / "models" / "released" / "format-1" / "fusion"
    model = load(shutil.copytree(released, tmp_path / "model"))
    rows = pl.DataFrame({"size": [12.0, 33.0, 44.0], "packer": "upx", "api": [["NtOpen"]] * 3})
    likeliest = model.classes_[model.predict_proba(rows).argmax(axis=1)]
    assert np.array_equal(model.predict(rows, reward_exponent=0), likeliest)
    with pytest.raises(ValueError, match="keeps no held-out scores"):
        model.predict(rows, benign="benign", max_false_alarms=0.1)
