import io
import json
import os
import shutil
import subprocess
import sys
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from typing import NamedTuple

import polars as pl
import pytest

from qtriage import DQNClassifier
from qtriage.cli import main
from qtriage.data.roles import ColumnChoice, read_training_table
from qtriage.data.synthetic import synthetic_flows
from qtriage.pipeline.fitting import fit
from qtriage.readers import ReadOptions

QUIET = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update"


class Result(NamedTuple):
    status: int
    out: str
    err: str

    def json(self):
        return json.loads(self.out)

    def csv(self):
        return pl.read_csv(io.StringIO(self.out), infer_schema=False)


@pytest.fixture
def qtriage(monkeypatch, capsys, tmp_path):
    """Run the command in this process and in an empty folder. It must end with `status`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.setattr(sys, "unraisablehook", sys.unraisablehook)  # Restored afterwards.
    # The cache would outlive the test, both in this process and in the user's home.
    monkeypatch.setattr("qtriage.compilations.cache_compilations", lambda: None)

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["qtriage", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit:
            main()
        result = Result(exit.value.code, *capsys.readouterr())
        assert result.status == status, result.err
        return result

    return run


@pytest.fixture
def saved(tmp_path):
    """Write a frame as CSV, and return its path."""

    def save(frame, name="flows.csv"):
        frame.write_csv(tmp_path / name)
        return tmp_path / name

    return save


@pytest.fixture(scope="session")
def flows():
    """1,000 rows in class order, with an id, an address and five classes."""
    return synthetic_flows().gather_every(20).rename({"row": "id"})


@pytest.fixture(scope="session")
def model(flows, tmp_path_factory):
    """The folder of a model of `flows`. Tests must not change it."""
    folder = tmp_path_factory.mktemp("trained")
    flows.write_csv(folder / "flows.csv")
    rows = read_training_table(folder / "flows.csv", ReadOptions(), ColumnChoice())
    fit(DQNClassifier(steps=200).specification(), rows).save(folder / "model")
    return folder / "model"


@pytest.fixture(scope="session")
def serving():
    """Run `qtriage serve` on a free loopback port, and yield a function that asks it."""

    @contextmanager
    def start(*arguments):
        command = [sys.executable, "-m", "qtriage", "serve", *map(str, arguments), "--port", "0"]
        environment = {name: value for name, value in os.environ.items() if name != "QTRIAGE_TOKEN"}
        with subprocess.Popen(
            command, stderr=subprocess.PIPE, text=True, env=environment
        ) as server:
            try:
                yield partial(_ask, int(server.stderr.readline().rpartition("127.0.0.1:")[2]))
            finally:
                server.terminate()

    return start


@pytest.fixture(scope="module")
def browser():
    found = filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"]))
    if not (program := next(found, None)):
        pytest.skip("no Chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET.split())


class Answer(NamedTuple):
    status: int
    text: str
    model: str | None

    def json(self):
        return json.loads(self.text)


def _ask(port, path, body=None, **headers):
    body = json.dumps(body) if isinstance(body, dict | list) else body
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request("GET" if body is None else "POST", path, body, headers)
        response = connection.getresponse()
        return Answer(response.status, response.read().decode(), response.getheader("X-Model"))
