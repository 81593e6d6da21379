"""A limit on the size of files stands in for a full disk: both fail a write part of the way in."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import pytest

resource = pytest.importorskip("resource")

TINY = "--set steps=12 --set hidden=[16]"


@contextmanager
def little_room():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        # An import would leave its bytecode cut short, for every later run.
        with patch("sys.dont_write_bytecode", True):
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "command",
    [
        "extract flows.csv -o out.parquet",
        "extract flows.csv -o out.jsonl",
        "extract flows.csv -o out.csv",
        "predict model flows.csv -o out.csv",
        "demo --save out.csv",
        f"train flows.csv -o model {TINY}",
    ],
)
def test_it_is_a_system_error_and_changes_no_file(qtriage, saved, flows, model, command):
    saved(flows)
    shutil.copytree(model, "model")
    before = files()
    with little_room():
        last = qtriage(*command.split(), status=1).err.splitlines()[-1]
    assert "File too large" in last
    assert "out." in last or "model" in last
    assert files() == before


def test_forgetting_leaves_the_model_as_it_was(qtriage, saved, flows):
    qtriage("train", saved(flows), "-o", "model", "--shards", 2, "--jobs", 1, *TINY.split())
    Path("ids.txt").write_text("0\n")
    before = files()
    with little_room():
        told = qtriage("forget", "model", "--ids", "ids.txt", "--jobs", 1, status=1).err
    assert "File too large" in told
    assert files() == before


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_full_standard_output_ends_in_one_message(saved, flows, tmp_path, unbuffered):
    command = [sys.executable, "-B", "-m", "qtriage", "extract", saved(flows.head(30))]
    environment = os.environ | {"PYTHONUNBUFFERED": unbuffered}
    with (tmp_path / "out").open("wb") as out, little_room():
        result = subprocess.run(command, stdout=out, stderr=subprocess.PIPE, env=environment)
    assert (result.returncode, result.stderr) == (1, b"Error: File too large\n")
