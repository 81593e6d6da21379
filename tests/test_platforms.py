"""Windows' rules for files and processes, and a disk without flock, imitated on POSIX."""

import errno
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from qtriage import files
from qtriage.errors import SettingsError
from qtriage.forgetting.folder import Folder
from qtriage.tuning.journal import open_study

fcntl = pytest.importorskip("fcntl")

# The standard library gives a child a handle on its parent, as loky does on Windows alone.
ORPHAN = """
import multiprocessing.connection, os, sys, time
from qtriage import workers

def follow(parent):
    sys.platform, os.getppid = "win32", lambda: parent
    print("following", flush=True)
    workers._follow(parent)

if __name__ == "__main__":
    child = multiprocessing.get_context("spawn").Process(target=follow, args=[os.getpid()])
    child.start()
    child.join(0.5)
    print(child.pid, flush=True)
    child.join()
"""


@pytest.fixture
def opened(monkeypatch):
    """A file can be neither replaced nor deleted while it is in this set, or is a held lock."""
    paths = set()
    replace, unlink = Path.replace, Path.unlink

    def refuse_if_open(path):
        try:
            if path.name == files.LOCK_FILE:
                with path.open("rb") as file:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise PermissionError(errno.EACCES, "In use", str(path)) from None
        if path in paths:
            raise PermissionError(errno.EACCES, "In use", str(path))

    monkeypatch.setattr(Path, "replace", lambda old, new: refuse_if_open(new) or replace(old, new))
    monkeypatch.setattr(Path, "unlink", lambda path, **k: refuse_if_open(path) or unlink(path, **k))
    monkeypatch.setattr("qtriage.files.OPEN_FILES_STAY", True)
    monkeypatch.setattr("qtriage.forgetting.folder.OPEN_FILES_STAY", True)
    return paths


def test_an_unused_store_goes_although_a_held_lock_cannot(opened, tmp_path):
    with Folder(tmp_path).locked():
        assert (tmp_path / "store" / files.LOCK_FILE).exists()
    assert list(tmp_path.iterdir()) == []


def test_a_file_is_replaced_and_deleted_once_its_reader_is_done(opened, tmp_path, monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda seconds: opened.clear())
    (path := tmp_path / "model").write_bytes(b"old")
    opened.add(path)
    with files.replacing(path) as file:
        file.write(b"new")
    assert path.read_bytes() == b"new"
    opened.add(path)
    files.delete_file(path)
    assert list(tmp_path.iterdir()) == []


def test_a_file_that_stays_open_keeps_its_content(opened, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_PAUSE_SECONDS", 0)
    (path := tmp_path / "verdicts.csv").write_bytes(b"old")
    opened.add(path)
    with pytest.raises(PermissionError), files.replacing(path) as file:
        file.write(b"new")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_a_worker_ends_with_its_parent_although_the_parents_id_stays(tmp_path):
    (script := tmp_path / "orphan.py").write_text(ORPHAN)
    with subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE, text=True) as parent:
        child = int(min(parent.stdout.readline(), parent.stdout.readline()))
        os.kill(child, 0)  # It lives as long as its parent does.
        parent.kill()
        try:
            parent.communicate(timeout=20)  # The pipe closes when the child has ended too.
        except subprocess.TimeoutExpired:
            os.kill(child, 9)
            raise


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK], ids=errno.errorcode.get)
def test_a_disk_without_locks_is_named(tmp_path, monkeypatch, code):
    def flock(descriptor, operation):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", flock)
    for locked in (Folder(tmp_path / "model").locked(), open_study(tmp_path / "search", "rows", 0)):
        with pytest.raises(SettingsError, match="has no file locks"), locked:
            pass


def test_a_second_search_in_a_folder_is_refused_until_the_first_ends(tmp_path):
    second = pytest.raises(SettingsError, match="Another search is running")
    with open_study(tmp_path, "rows", 0), second, open_study(tmp_path, "rows", 0):
        pass
    with open_study(tmp_path, "rows", 0) as study:
        assert study.user_attrs == {"fingerprint": "rows"}
