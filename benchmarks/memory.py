"""Peak memory of the commands on up to ten million flow rows. Linux only."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl

from benchmarks.measuring import result
from benchmarks.tasks import task_file

COMMAND = """
import atexit, re, sys
from qtriage.cli import main
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]))
main()
"""


def measure(case: str, target: str, *arguments: object) -> list[dict]:
    began = time.perf_counter()
    command = [sys.executable, "-c", COMMAND, *map(str, arguments)]
    printed = subprocess.run(command, check=True, capture_output=True).stdout
    return [
        result("memory", case, int(printed.split()[-1]) * 1024 / 1e9, None, "GB", target),
        result("memory", case, time.perf_counter() - began, None, "s"),
    ]


def run(quick: bool) -> list[dict]:
    header, body = task_file("nsl-kdd", "train").read_bytes().split(b"\n", 1)
    copies = 16 if quick else 80
    size = f"{copies * len(body.splitlines()):,} rows"
    with tempfile.TemporaryDirectory() as folder:
        flows, model = Path(folder, "flows.csv"), Path(folder, "model")
        with flows.open("wb") as file:
            file.writelines([header, b"\n", *[body] * copies])
        return [
            *measure(f"train, {size}", "4 GB", "train", flows, "-o", model),
            *measure(f"predict, {size}", "1 GB", "predict", model, flows, "-o", f"{model}.csv"),
            *measure(f"drift, {size}", "1 GB", "drift", model, flows),
            *candidates(model, Path(folder)),
        ]


def candidates(model: Path, folder: Path) -> list[dict]:
    """A million flows of which nearly all differ, since copies would cost `suggest` nothing."""
    train, flows = pl.read_csv(task_file("nsl-kdd", "train")), folder / "candidates.csv"
    rows = train.sample(1_000_000, with_replacement=True, seed=0)
    rows.with_columns(pl.col("src_bytes") + pl.int_range(pl.len()) / 2**20).write_csv(flows)
    train.sample(2000, seed=0).write_csv(known := folder / "known.csv")
    data, out = (model, flows), ("-o", folder / "lines.csv")
    return [
        *measure("suggest, a million rows", "", "suggest", *data, "--budget", 50, *out),
        *measure("similar, a million rows in 2,000", "", "similar", *data, "--in", known, *out),
    ]
