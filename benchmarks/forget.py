"""Forgetting one id of the commonest class, against training again from nothing."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from benchmarks import shapes
from benchmarks.measuring import median_seconds, result
from benchmarks.tasks import load_task, task_file
from qtriage import DQNClassifier, ShardedClassifier


def run(quick: bool) -> list[dict]:
    rows, shards = (50_000, 4) if quick else (2_000_000, 32)
    runs, columns = (1, 300) if quick else (3, 30_000)
    return [
        in_python(1 if quick else 5),
        by_command(rows, shards, runs),
        against_shards(f"{columns:,} columns", shapes.flags(1000, columns), runs),
        against_shards("20 classes of 200 rows", _small_classes(20, 200), runs),
    ]


def in_python(runs: int) -> dict:
    task = load_task("nsl-kdd")
    model = ShardedClassifier(n_shards=5).fit(task.X, task.y, ids=np.arange(len(task.y)))
    ids = iter(_common_rows(task.y))
    calls = lambda: model.forget(next(ids)), lambda: DQNClassifier().fit(task.X, task.y)
    median_seconds(*calls, runs=1)
    case = "nsl-kdd, 5 shards, warm, against the unsharded model"
    return result("forget", case, *median_seconds(*calls, runs=runs), "s", "4x")


def against_shards(case: str, table: pd.DataFrame, runs: int) -> dict:
    X, y = table.drop(columns="label"), table["label"].to_numpy()
    model, ids = ShardedClassifier(n_shards=5), iter(_common_rows(y))
    calls = lambda: model.fit(X, y, ids=np.arange(len(y))), lambda: model.forget(next(ids))
    calls[0]()
    training, forgetting = median_seconds(*calls, runs=runs)
    case = f"{case}, 5 shards, warm, against the sharded model"
    return result("forget", case, forgetting, training, "s", "2x")


def by_command(rows: int, shards: int, runs: int) -> dict:
    """Training takes long enough to be timed once. Its compilations are cached by then."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        flows = _many_flows(rows)
        flows.write_csv(folder / "flows.csv")
        flows.head(rows // shards).write_csv(folder / "one-shard.csv")
        _seconds(folder, "train", "one-shard.csv", "-o", "warm", "--shards", "1")
        training = _seconds(folder, "train", "flows.csv", "-o", "model", "--shards", str(shards))
        forgetting = []
        for row in _common_rows(flows["label"].to_numpy())[:runs]:
            (folder / "ids.txt").write_text(flows["id"][int(row)])
            forgetting.append(_seconds(folder, "forget", "model", "--ids", "ids.txt"))
    case = f"{rows:,} rows, {shards} shards, whole commands, against the sharded model"
    return result("forget", case, statistics.median(forgetting), training, "s", "20x")


def _common_rows(labels: np.ndarray) -> np.ndarray:
    rows = np.flatnonzero(labels == pl.Series(labels).mode()[0])
    return np.random.default_rng(0).permutation(rows)


def _small_classes(classes: int, rows: int) -> pd.DataFrame:
    return shapes.flows(10 * classes * rows, classes, columns=30).groupby("label").head(rows)


def _many_flows(rows: int) -> pl.DataFrame:
    """nsl-kdd's rows drawn again and again, with ids and with noise in their byte counts."""
    rng, flows = np.random.default_rng(0), pl.read_csv(task_file("nsl-kdd", "train"))
    noisy = pl.col("src_bytes", "dst_bytes") + pl.Series(rng.integers(64, size=rows))
    drawn = flows[rng.integers(len(flows), size=rows)]
    return drawn.with_columns(noisy, id=pl.format("flow-{}", pl.row_index()))


def _seconds(folder: Path, *arguments: str) -> float:
    began = time.perf_counter()
    command = [sys.executable, "-m", "qtriage", *arguments]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - began
