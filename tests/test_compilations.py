"""JAX's real cache, in a folder of the test's own."""

import os
import subprocess
import sys
import zlib

import pytest
from xopen import xopen

from qtriage import compilations

COMPILING = """
import sys, pathlib, platformdirs
platformdirs.user_cache_path = lambda name: pathlib.Path(sys.argv[1])
import jax, numpy
from qtriage.compilations import cache_compilations
cache_compilations()
events = []
jax.monitoring.register_event_listener(lambda name, **_: events.append(name.split("/")[-1]))
total = jax.jit(lambda x: (x * x).sum())(numpy.arange(4))
print(total, events.count("cache_hits"), events.count("cache_misses"))
"""
HIT, MISS = "14 1 0\n", "14 0 1\n"


def start(folder):
    """What a new process does before it compiles."""
    compilations._drop_cut_entries.__wrapped__(folder)


def test_a_cut_entry_is_compiled_again_quietly_and_then_hits(tmp_path, monkeypatch):
    monkeypatch.delenv("JAX_COMPILATION_CACHE_DIR", raising=False)

    def run():
        command = [sys.executable, "-c", COMPILING, tmp_path]
        result = subprocess.run(command, capture_output=True, text=True, check=True)
        assert result.stderr == ""
        return result.stdout

    assert run() == MISS
    start(tmp_path / "compiled")  # It has been checked once already.
    (entry,) = (tmp_path / "compiled").glob("*-cache")
    os.truncate(entry, entry.stat().st_size // 2)
    assert [run(), run()] == [MISS, HIT]


@pytest.mark.parametrize("packing", ["zlib", "zst"])
def test_only_whole_entries_with_a_time_of_use_stay(tmp_path, packing):
    content = bytes(range(256)) * 40
    with xopen(tmp_path / "packed.zst", "wb", threads=0) as file:
        file.write(content)
    whole = zlib.compress(content) if packing == "zlib" else (tmp_path / "packed.zst").read_bytes()
    (folder := tmp_path / "compiled").mkdir()
    for name, packed in {"whole": whole, "cut": whole[:-1], "empty": b""}.items():
        (folder / f"{name}-cache").write_bytes(packed)
        (folder / f"{name}-atime").write_bytes(bytes(8))
    (folder / "timeless-cache").write_bytes(whole)
    start(folder)
    assert sorted(file.name for file in folder.glob("*-*")) == ["whole-atime", "whole-cache"]


def test_an_entry_is_unpacked_once(tmp_path, monkeypatch):
    unpacked = []
    monkeypatch.setattr(compilations, "_is_whole", lambda entry: not unpacked.append(entry))
    for name in ("old-cache", "old-atime"):
        (tmp_path / name).touch()
        os.utime(tmp_path / name, (1000, 1000))
    start(tmp_path)
    start(tmp_path)
    assert unpacked == [tmp_path / "old-cache"]
