"""Peak memory of the commands on up to ten million flow rows. Linux only.

It is the resident memory of the command and all its workers, summed every 50 ms, and no less than
the kernel's own peak for the command alone. A library that they share counts in each.
"""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import polars as pl
import psutil

from benchmarks import shapes
from benchmarks.measuring import command, result
from benchmarks.tasks import task_file

COMMAND = """
import atexit, re, sys
from qtriage.cli import main
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]))
main()
"""
SAMPLING_SECONDS = 0.05


def measure(case: str, target: str, *arguments: object) -> list[dict]:
    began, peak = time.perf_counter(), 0
    program = [sys.executable, "-c", COMMAND, *map(str, arguments)]
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        process = psutil.Popen(program, stdout=out, stderr=err)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                tree = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in tree))
            time.sleep(SAMPLING_SECONDS)
        out.seek(0)
        err.seek(0)
        subprocess.CompletedProcess(
            program, process.returncode, None, err.read()
        ).check_returncode()
        peak = max(peak, int(out.read().split()[-1]) * 1024)
    return [
        result("memory", case, peak / 1e9, None, "GB", target),
        result("memory", case, time.perf_counter() - began, None, "s"),
    ]


def run(quick: bool) -> list[dict]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        flows, model = folder / "flows.csv", folder / "model"
        size = f"{write_flows(flows, 16 if quick else 80):,} rows"
        sharded = "-o", folder / "sharded", "--shards", 5
        return [
            *measure(f"train, {size}", "4 GB", "train", flows, "-o", model),
            *measure(f"train, 5 shards, {size}", "4 GB", "train", flows, *sharded),
            *measure(f"predict, {size}", "1 GB", "predict", model, flows, "-o", f"{model}.csv"),
            *measure(f"drift, {size}", "1 GB", "drift", model, flows),
            *many_classes(folder, 50 if quick else 900),
            *candidates(model, folder),
        ]


def write_flows(path: Path, copies: int) -> int:
    header, body = task_file("nsl-kdd", "train").read_bytes().split(b"\n", 1)
    with path.open("wb") as file:
        file.writelines([header, b"\n", *[body] * copies])
    return copies * len(body.splitlines())


def many_classes(folder: Path, classes: int, rows: int = 40_000) -> list[dict]:
    """The rows are many times those that are scored at once, by which time memory is level."""
    flows, model = pl.DataFrame(shapes.flows(300_000, classes).to_dict("list")), folder / "families"
    flows.head(rows).write_csv(data := folder / "families.csv")
    flows.group_by("label").head(10).write_csv(few := folder / "ten-of-each.csv")
    command([sys.executable, "-m", "qtriage"], "train", few, "-o", model)()
    case = f"predict, {classes} classes, {rows:,} rows"
    return measure(case, "1 GB", "predict", model, data, "-o", folder / "verdicts.csv")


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
