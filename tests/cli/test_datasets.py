import hashlib
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from qtriage.data import catalogue as datasets

CONTENT = b"n,label\n1,a\n"


@pytest.fixture
def hosted(monkeypatch, tmp_path_factory):
    """The one file of the set "toy", on a server on loopback. No other set has an address."""
    folder = tmp_path_factory.mktemp("hosted")
    (folder / "Train+.csv").write_bytes(CONTENT)
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    toy = datasets.PublicSet(
        "Toys",
        "The tests",
        "Free",
        "a shelf",
        f"http://127.0.0.1:{server.server_port}",
        {"Train+.csv": hashlib.sha256(CONTENT).hexdigest()},
    )
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(datasets, "SETS", {"toy": toy, "closed": replace(toy, address=None)})
    yield folder / "Train+.csv"
    server.shutdown()
    server.server_close()


def test_the_list_gives_credit_terms_and_source(qtriage, hosted):
    out = qtriage("datasets").out
    assert all(text in out for text in ("The tests", "Free", "qtriage datasets toy", "a shelf"))


def test_a_set_is_downloaded_once(qtriage, hosted, tmp_path):
    assert "Credit: The tests" in qtriage("datasets", "toy").err
    hosted.unlink()
    qtriage("datasets", "toy")
    assert (tmp_path / "toy/Train+.csv").read_bytes() == CONTENT


def test_progress_reaches_the_size(hosted, tmp_path):
    steps = []
    list(datasets.download(datasets.SETS["toy"], tmp_path, lambda *step: steps.append(step)))
    assert steps == [(len(CONTENT), len(CONTENT))]


@pytest.mark.parametrize(("served", "cause"), [(b"n,label\n", "checksum is wrong"), (None, "404")])
def test_a_failed_download_leaves_nothing(qtriage, hosted, tmp_path, served, cause):
    hosted.write_bytes(served) if served else hosted.unlink()
    assert cause in qtriage("datasets", "toy", "-o", "here", status=3).err
    assert list((tmp_path / "here").iterdir()) == []


def test_a_file_of_the_user_is_not_overwritten(qtriage, hosted, tmp_path):
    (tmp_path / "Train+.csv").write_text("mine")
    assert "not the published file" in qtriage("datasets", "toy", "-o", ".", status=3).err
    assert (tmp_path / "Train+.csv").read_text() == "mine"


def test_other_names_say_where_to_turn(qtriage, hosted):
    assert "Get it from a shelf" in qtriage("datasets", "closed", status=3).err
    assert "Choose from toy, closed" in qtriage("datasets", "tyo", status=2).err
