"""Whole `predict` commands on nsl-kdd's rows, against a pandas and XGBoost script."""

import json
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.measuring import command, median_seconds, result
from benchmarks.tasks import load_task, task_file
from benchmarks.xgboost_service import Pipeline
from qtriage import FusionClassifier, ShardedClassifier

OURS = [sys.executable, "-m", "qtriage"]
PEER = [sys.executable, str(Path(__file__).with_name("xgboost_service.py"))]


def run(quick: bool) -> list[dict]:
    with tempfile.TemporaryDirectory() as name:
        save_models(folder := Path(name))
        return measure(folder, 100_000 if quick else 1_000_000, 1 if quick else 3)


def save_models(folder: Path) -> None:
    """Ours and the peer's, both at their defaults."""
    task = load_task("nsl-kdd")
    FusionClassifier().fit(task.X, task.y).save(folder)
    Pipeline.fit(task.X, task.y).save(folder)


def measure(folder: Path, many: int, runs: int) -> list[dict]:
    flows, results = pl.read_csv(task_file("nsl-kdd", "test"), infer_schema=False).drop("label"), []
    data, out = folder / "rows.csv", folder / "verdicts.csv"
    commands = [*OURS, "predict", folder, data, "-o", out], [*PEER, "predict", folder, data, out]
    calls = [partial(subprocess.run, each, check=True, capture_output=True) for each in commands]
    for rows, case, target in (100, "a cold command", "3x"), (many, "file to file", "2x"):
        flows[np.arange(rows) % len(flows)].write_csv(data)
        seconds = median_seconds(*calls, runs=runs)
        results.append(result("predict", f"{case}, {rows:,} rows", *seconds, "s", target))
    task = load_task("nsl-kdd")
    ShardedClassifier(n_shards=5).fit(task.X, task.y).save(folder / "sharded")
    sharded = command(OURS, "predict", folder / "sharded", data, "-o", out)
    seconds = median_seconds(sharded, calls[1], runs=runs)
    results.append(result("sharded predict", f"5 shards, {many:,} rows", *seconds, "s", "2.5x"))
    return [*results, stream(folder, flows.head(50))]


def stream(folder: Path, flows: pl.DataFrame) -> dict:
    """Each line is sent once the one before has been answered."""
    header, first, *lines = flows.write_csv().encode().splitlines(keepends=True)
    command, waits = [*OURS, "predict", folder, "-", "--jsonl"], []
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        for line in header + first, *lines:
            began = time.perf_counter()
            process.stdin.write(line)
            process.stdin.flush()
            json.loads(process.stdout.readline())
            waits.append(time.perf_counter() - began)
    return result(
        "predict", "a stream's slowest answer after start-up", max(waits[1:]), None, "s", "1 s"
    )
