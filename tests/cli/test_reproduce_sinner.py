import json
import sys

import numpy as np
import polars as pl
import pytest


@pytest.fixture
def traces(saved):
    """In VirusSample's layout. The first call tells the family."""
    rng = np.random.default_rng(0)
    families = rng.choice(["Trojan", "Virus", "Agent", "Riskware"], 200, p=[0.5, 0.25, 0.15, 0.1])
    calls = ["OpenFileW", "ReadFile", "CloseHandle", "Sleep", "connect"]
    api = [",".join([f"Nt{family}Call", *rng.choice(calls, 4)]) for family in families]
    files = [f"{row:032x}" for row in range(200)]
    return saved(pl.DataFrame({"file": files, "api": api, "class": families}), "VirusSample.csv")


def test_a_quick_study_writes_its_report_and_resumes(qtriage, traces, tmp_path):
    command = "reproduce", "sinner", traces, "-o", "out", "--quick", "--jobs", 1
    command += "--only", "preset", "--only", "dueling DQN + PER"
    first = qtriage(*command)
    assert "Runs to do: 2." in first.err  # The preset is that cell of the grid.
    assert "Beside the paper's Table 5 (quick run)" in first.out
    assert "There are 3 classes here, and 6 in the paper." in first.out
    models = json.loads((tmp_path / "out/results.json").read_text())["models"]
    assert len(models) == 4
    assert models["SINNER, Eq. 11"]["metrics"]["macro_f1"] > 0.9
    assert sorted(plot.name.split("-")[1] for plot in tmp_path.glob("out/*.png")) == list("1345")
    again = qtriage(*command)
    assert "Runs to do: 0." in again.err
    assert again.out == first.out


def test_a_table_without_calls_is_studied_without_the_papers_figures(qtriage, saved, flows):
    command = "reproduce", "sinner", saved(flows), "-o", "out", "--quick"
    result = qtriage(*command, "--only", "default", "--set", "default.steps=50")
    assert "default.steps=50" in result.out
    assert "Paper's F1" not in result.out
    assert "column of calls" in qtriage(*command, "--baselines", status=3).err


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--set", "steps=5"], "no family"),
        (["--set", "grid.step=5"], "no setting 'step'"),
        (["--set", "grid.steps=-5"], "steps is not valid"),
        (["--set", "grid.reward=eq7"], "cannot be set"),
        (["--only", "LSTM"], "no part of a model's name"),
        (["--only", "grid", "--skip", "Eq."], "no model"),
        (["--like", "ember"], "virusshare"),
    ],
)
def test_a_bad_plan_is_refused_before_any_run(qtriage, traces, tmp_path, options, cause):
    assert cause in qtriage("reproduce", "sinner", traces, "-o", "out", *options, status=2).err
    assert not (tmp_path / "out").exists()


def test_without_the_extra_it_says_what_to_install(qtriage, traces, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "qtriage.baselines", raising=False)
    monkeypatch.delattr("qtriage.baselines", raising=False)
    result = qtriage("reproduce", "sinner", traces, "-o", "out", "--baselines", status=2)
    assert 'pip install ".[baselines]"' in result.err
