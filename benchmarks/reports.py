"""Thousands of sandbox reports to one table, beside a loop over msgspec on one core."""

import os
import statistics
import sys
import time
from pathlib import Path

import msgspec
import numpy as np

from benchmarks.measuring import command, result

DISTINCT = 100
"""The other reports are links to these, which spares gigabytes of disk."""
MEDIAN_CALLS = 1200
_CALLS = [f"{area}{verb}" for area in ("NtFile", "RegKey", "Crypt") for verb in range(80)]

_OURS = "import sys; from qtriage.readers import read_table; read_table(sys.argv[1])"
_PEER = """
import pathlib, sys
import polars as pl
from msgspec import Struct, json

class Call(Struct, gc=False):
    api: str
class Process(Struct):
    calls: list[Call]
class Behaviour(Struct):
    processes: list[Process]
    summary: dict[str, list[str]]
class Report(Struct):
    behavior: Behaviour

decoder, rows = json.Decoder(Report), []
for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    found = decoder.decode(path.read_bytes()).behavior
    calls = " ".join([call.api for process in found.processes for call in process.calls])
    rows.append({"api": calls} | {name: len(set(items)) for name, items in found.summary.items()})
pl.DataFrame(rows).with_columns(pl.col("api").str.split(" "))
"""


def report(seed: int) -> bytes:
    """As CAPE writes one: indented, with each call's arguments, and about 0.6 MB on average."""
    rng = np.random.default_rng(seed)

    def paths(root: str, count: int) -> list[str]:
        return [f"{root}\\{number:x}.tmp" for number in rng.integers(2**32, size=count)]

    def process(pid: int, count: int) -> dict:
        calls = [
            {
                "timestamp": "2024-03-01 10:00:00,000",
                "thread_id": str(pid + 4),
                "category": "system",
                "api": _CALLS[name % len(_CALLS)],
                "status": True,
                "return": "0x00000000",
                "arguments": [
                    {"name": "Handle", "value": hex(at)},
                    {"name": "Name", "value": path},
                ],
                "repeated": 0,
            }
            for at, (name, path) in enumerate(
                zip(rng.zipf(1.3, count), paths("C:", count), strict=True)
            )
        ]
        return {"process_id": pid, "parent_id": pid - 1, "calls": calls}

    calls = int(rng.lognormal(np.log(MEDIAN_CALLS), 0.8))
    summary = {name: paths("C:\\Temp", 30) for name in ("files", "read_files", "write_files")}
    summary |= {name: paths("HKEY_USERS", 100) for name in ("keys", "read_keys")}
    sections = {
        "info": {"version": "2.4-CAPE"},
        "target": {"file": {"sha256": rng.bytes(32).hex(), "strings": paths("", 2000)}},
        "behavior": {
            "processes": [process(pid, calls // 3) for pid in (100, 101, 102)],
            "summary": summary,
        },
        "network": {"hosts": [], "dns": []},
    }
    return msgspec.json.format(msgspec.json.encode(sections), indent=1)


def write_reports(folder: Path, count: int) -> None:
    folder.mkdir()
    for number in range(count):
        path = folder / f"{number}.json"
        if number < DISTINCT:
            path.write_bytes(report(number))
        else:
            os.link(folder / f"{number % DISTINCT}.json", path)


def _seconds(program: str, folder: Path) -> tuple[float, float]:
    """By the clock and on the processor, with imports and with the workers from their start."""

    def used() -> float:
        return os.times().children_user + os.times().children_system

    began, before = time.perf_counter(), used()
    command([sys.executable, "-c", program], folder)()
    return time.perf_counter() - began, used() - before


def side_by_side(folder: Path, count: int, runs: int) -> list[dict]:
    """The peer takes the calls and five counts. Ours has 38 columns, and checks each file."""
    write_reports(folder, count)
    taken = [[*_seconds(_OURS, folder), *_seconds(_PEER, folder)] for _ in range(runs)]
    wall, cpu, peer_wall, peer_cpu = map(statistics.median, zip(*taken, strict=True))
    return [
        result("read", f"{count:,} reports", wall, peer_wall, "s", "on all cores"),
        result("read", f"{count:,} reports, CPU time", cpu, peer_cpu, "s"),
    ]
