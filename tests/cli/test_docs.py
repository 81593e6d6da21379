"""The examples of the docs, as they are printed. The tutorials have tests of their own."""

import re
import shlex
from contextlib import nullcontext
from importlib.util import find_spec
from pathlib import Path

import pytest

import qtriage
from qtriage.cli.app import JOBS
from qtriage.tuning import search

ROOT = Path(__file__).parents[2]
PAGES = {
    page.relative_to(ROOT).as_posix(): page.read_text("utf-8")
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
    if page.parent.name != "tutorials"
}


def blocks(language):
    return [
        pytest.param(block, id=f"{name}-{number}")
        for name, text in PAGES.items()
        for number, block in enumerate(re.findall(rf"```{language}\n(.*?)```", text, re.S))
    ]


@pytest.mark.parametrize("block", blocks("python"))
def test_a_python_block_runs(block, flows, tmp_path, monkeypatch):
    if "qtriage.baselines" in block and not find_spec("torch"):
        pytest.skip("needs the baselines extra")
    monkeypatch.chdir(tmp_path)
    # A cluster has tests of its own, and a long search shows no more than a short one.
    monkeypatch.setattr("qtriage.workers.cluster", lambda address: nullcontext())
    limits = search.SearchLimits(trials=1)
    monkeypatch.setattr("qtriage.tuning.estimator.SearchLimits", lambda *_: limits)
    rows = flows.gather_every(3).rename({"label": "attack"})
    for name in ("flows.csv", "next-month.csv", "new.csv"):
        rows.write_csv(name)
    X, y, ids = rows.drop("id", "attack"), rows["attack"], [f"id-{row}" for row in range(len(rows))]
    given = {"X": X[5:], "y": y[5:], "ids": ids[5:], "X_new": X[:5], "y_new": y[:5]}
    public = {name: getattr(qtriage, name) for name in qtriage.__all__}
    exec(block, given | {"new_ids": ids[:5]} | public)


@pytest.mark.parametrize("block", [each for each in blocks("sh") if "qtriage " in each.values[0]])
def test_a_command_has_the_options_that_are_shown(block, qtriage):
    for line in re.findall(r"(?:^|\| )qtriage (.*)", block, re.MULTILINE):
        # An unknown command or option is refused before the help is shown.
        qtriage(*shlex.split(line, comments=True), "--help")


@pytest.mark.parametrize("name", qtriage.__all__)
def test_a_public_name_is_in_the_reference(name):
    assert re.search(rf"\.\. auto\w+:: qtriage\.{name}$", "".join(PAGES.values()), re.MULTILINE)


def test_the_help_lists_each_command_under_its_job(qtriage):
    names = [name for job, commands in JOBS.items() for name in (job, *commands)]
    assert re.search(".*".join(rf"[─│] {name} " for name in names), qtriage("--help").out, re.S)
