from functools import partial

import polars as pl
import pytest

from qtriage import DQNClassifier
from qtriage.studies import runner
from qtriage.studies.runner import Study

CALLS = []


def total(frame, extra=0, estimator=None) -> dict[str, int]:
    CALLS.append(extra)
    if extra < 0:
        raise KeyboardInterrupt
    return {"total": frame["x"].to_numpy().sum() + extra}


@pytest.fixture(autouse=True)
def in_process(monkeypatch):
    CALLS.clear()
    monkeypatch.setattr(runner, "run_calls", lambda calls, jobs: enumerate(c() for c in calls))


def frame(*values):
    return pl.DataFrame({"x": values})


def test_an_interrupted_study_resumes_after_its_last_finished_run(tmp_path):
    first = {"a": partial(total, frame(1, 2), 1)}
    with pytest.raises(KeyboardInterrupt):
        Study(tmp_path).run(first | {"b": partial(total, frame(1, 2), -1)})
    lines = []
    results = Study(tmp_path, tell=lines.append).run({"b": partial(total, frame(1, 2), 2)} | first)
    assert list(results.items()) == [("b", {"total": 5}), ("a", {"total": 4})]
    assert CALLS == [1, -1, 2]
    assert lines == ["Runs to do: 1. Finished earlier: 1.", "[2/2] b"]


@pytest.mark.parametrize(
    ("changed", "runs"),
    [
        (partial(total, frame(1, 2), 0, DQNClassifier(steps=5)), 1),
        (partial(total, frame(2, 1), 0, DQNClassifier(steps=5)), 2),
        (partial(total, frame(1, 2), 1, DQNClassifier(steps=5)), 2),
        (partial(total, frame(1, 2), 0, DQNClassifier(steps=6)), 2),
    ],
)
def test_a_result_is_reused_only_for_equal_data_and_settings(tmp_path, changed, runs):
    Study(tmp_path).run({"a": partial(total, frame(1, 2), 0, DQNClassifier(steps=5))})
    Study(tmp_path).run({"a": changed})
    assert len(CALLS) == runs


def test_a_damaged_result_is_run_again(tmp_path):
    runs = {"../a": partial(total, frame(1, 2))}
    Study(tmp_path).run(runs)
    (saved,) = (tmp_path / "runs").iterdir()
    saved.write_text('{"total": "')
    assert Study(tmp_path).run(runs) == {"../a": {"total": 3}}


def test_a_changed_file_in_a_folder_among_the_arguments_is_a_new_run(tmp_path):
    (folder := tmp_path / "transformer").mkdir()
    runs = {"a": partial(total, frame(1), 0, folder)}
    for content in ("old", "newer"):
        (folder / "weights").write_text(content)
        Study(tmp_path).run(runs)
        Study(tmp_path).run(runs)
    assert len(CALLS) == 2
