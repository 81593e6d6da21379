"""The Python blocks of the docs, as they are printed, on generated rows."""

import re
from contextlib import nullcontext
from importlib.util import find_spec
from pathlib import Path

import pytest

import qtriage
from qtriage.tuning import search

ROOT = Path(__file__).parents[2]
BLOCKS = [
    pytest.param(block, id=f"{page.name}-{number}")
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    for number, block in enumerate(
        re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S)
    )
]


@pytest.mark.parametrize("block", BLOCKS)
def test_a_python_block_runs(block, flows, tmp_path, monkeypatch):
    if "qtriage.baselines" in block and not find_spec("torch"):
        pytest.skip("needs the baselines extra")
    monkeypatch.chdir(tmp_path)
    # A cluster has tests of its own, and a long search shows no more than a short one.
    monkeypatch.setattr("qtriage.workers.cluster", lambda address: nullcontext())
    limits = search.SearchLimits(trials=1)
    monkeypatch.setattr("qtriage.tuning.estimator.SearchLimits", lambda *_: limits)
    rows = flows.gather_every(3).rename({"label": "attack"})
    for name in ("flows.csv", "train.csv", "new.csv"):
        rows.write_csv(name)
    X, y, ids = rows.drop("id", "attack"), rows["attack"], [f"id-{row}" for row in range(len(rows))]
    given = {"X": X[5:], "y": y[5:], "ids": ids[5:], "X_new": X[:5], "y_new": y[:5]}
    public = {name: getattr(qtriage, name) for name in qtriage.__all__}
    exec(block, given | {"new_ids": ids[:5]} | public)
