"""`train --model fusion`, `tune` and `reproduce fusion`."""

import json
import subprocess
import sys

import pytest

from qtriage import load
from qtriage.data.dataset import read
from qtriage.studies.fusion.published import published_for

SMALL = ["folds=2", "trees.n_estimators=10", "dqn.steps=100", "combiner.steps=100"]


def test_train_says_what_it_kept_and_predict_uses_it(qtriage, saved, flows):
    data, options = saved(flows), [f"--set={setting}" for setting in SMALL]
    trained = qtriage("train", data, "-o", "model", "--model", "fusion", *options)
    assert "Kept the " in trained.err
    assert qtriage("evaluate", "model", data, "--json").json()["weighted_f1"] > 0.9
    predicted = qtriage("predict", "model", data).csv()["prediction"]
    assert predicted.to_list() == load("model").predict(flows).tolist()


def test_a_few_rows_are_scored_without_any_slow_import(saved, flows):
    program = (
        "import sys, atexit, qtriage.cli\n"
        "slow = {'jax', 'optuna', 'sklearn', 'xgboost'}\n"
        "atexit.register(lambda: print(sorted(slow & set(sys.modules))))\n"
        "qtriage.cli.main()"
    )
    data = saved(flows)
    for arguments, imported in [
        (["train", data, "-o", "m", "--set=dqn.steps=1"], ["jax", "xgboost"]),
        (["predict", "m", data], []),
    ]:
        command = [sys.executable, "-c", program, *arguments]
        done = subprocess.run(command, capture_output=True, text=True, check=True, cwd=data.parent)
        assert done.stdout.endswith(f"{imported}\n")


def test_train_takes_what_tune_found(qtriage, saved, flows, tmp_path):
    data = saved(flows)
    fixed = ["--set=steps=48", "--set=bins=0", "--set=hidden=[16]", "--jobs=1"]
    found = qtriage("tune", data, "-o", "tuned", "--trials=4", "--json", *fixed).json()
    assert found["trials"] == 4
    assert "learning_rate" in found["changes"]
    assert "4 trials" in qtriage("tune", data, "-o", "tuned", "--trials=4", *fixed).out
    qtriage("train", data, "-o", "model", "--settings", "tuned", "--set=steps=20")
    expected = found["changes"] | {"steps": 20, "hidden": [16]}
    assert load("model").model_.settings.items() >= expected.items()
    refused = qtriage("train", data, "-o", "m", "--settings=tuned", "--model=fusion", status=2)
    assert "holds settings for --model dqn" in refused.err


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--model=forest", "--model is dqn or fusion"),
        ("--settings=absent", "Cannot read settings from absent"),
        ("--settings=flows.csv", "Cannot read settings from flows.csv"),
    ],
)
def test_bad_options_are_named(qtriage, saved, flows, option, message):
    assert message in qtriage("train", saved(flows), "-o", "model", option, status=2).err


def test_the_study_reports_every_system_for_five_seeds(qtriage, saved, flows, tmp_path):
    arguments = "reproduce", "fusion", saved(flows), "-o", "study", "--quick", "--trials=1"
    assert "Paired t-tests" in qtriage(*arguments).out
    results = json.loads((tmp_path / "study" / "results.json").read_text())
    assert [len(runs) for runs in results["metrics"].values()] == [5] * 6
    assert {run["rows"] for runs in results["metrics"].values() for run in runs} == {200}
    assert min(run["weighted_f1"] for run in results["metrics"]["XGBoost"]) > 0.8
    assert "Paper:" not in (tmp_path / "study" / "report.md").read_text()
    assert (tmp_path / "study" / "confusion-fused.png").stat().st_size
    assert "Runs to do: 0." in qtriage(*arguments).err


@pytest.mark.parametrize(
    ("file", "training_rows", "name"),
    [
        ("nsl-kdd/KDDTest+.txt.gz", 125_973, "NSL-KDD"),
        ("unsw-nb15/UNSW_NB15_testing-set.csv.gz", 175_341, "UNSW-NB15"),
    ],
)
def test_only_an_official_split_gets_the_papers_figures(data, file, training_rows, name):
    sizes = read(data / file).y.value_counts()["count"].to_list()
    assert published_for(training_rows, sizes).name == name
    assert published_for(training_rows - 1, sizes) is None
