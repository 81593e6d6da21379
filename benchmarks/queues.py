"""`queue` on ten labelled Zeek captures, each left out in turn; then its time and memory.

The file is not named queue.py, which would hide Python's own module from the scripts beside it.
"""

import os
import sys
import tempfile
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from sklearn.metrics import average_precision_score

import qtriage
from benchmarks import memory
from benchmarks.measuring import command, median_seconds, result
from benchmarks.queue_script import CATEGORIES, ENDS, FEATURES, FIELDS, ranked
from benchmarks.xgboost_service import Pipeline
from qtriage.readers import read_table

CAPTURES = {
    "IoT-23 8-1": "iot-23/malware-8-1.conn.log.labeled.gz",
    "IoT-23 20-1": "iot-23/malware-20-1.conn.log.labeled.gz",
    "IoT-23 34-1": "iot-23/conn.log.labeled.gz",
    "IoT-23 42-1": "iot-23/malware-42-1.conn.log.labeled.gz",
    "IoT-23 honeypot 4-1": "iot-23/honeypot-4-1.conn.log.labeled.gz",
    "IoT-23 honeypot 5-1": "iot-23/honeypot-5-1.conn.log.labeled.gz",
    "Stratosphere 008": "stratosphere/008-zeek-mixed",
    "Stratosphere 010": "stratosphere/010-zeek-mixed",
    "Stratosphere SME-11": "stratosphere/sme11-win7",
    "Stratosphere 2023-02-20": "stratosphere/2023-02-20",
}
PEERS = {"ports as categories": pl.String, "ports as numbers": pl.Int64}
PRECISION = "average precision"
OUR_ENDS = ["source", "destination", "port", "protocol"]


def run(quick: bool) -> list[dict]:
    warnings.simplefilter("ignore")
    return [*quality(range(1 if quick else 5)), *speed_and_memory(quick)]


def path_of(capture: str) -> Path:
    return Path(os.environ["QTRIAGE_DATA"], CAPTURES[capture])


@cache
def cells_of(capture: str) -> pl.DataFrame:
    cells = read_table(path_of(capture)).cells
    return cells.select(*FIELDS, pl.col("label").str.to_titlecase())


def for_pandas(cells: pl.DataFrame, ports: pl.DataType) -> pd.DataFrame:
    cells = cells.cast({"id.resp_p": ports})
    numbers = ["ts", *(name for name in FEATURES if name not in CATEGORIES)]
    return pd.DataFrame(cells.with_columns(pl.col(numbers).cast(float)).to_dict(as_series=False))


def train_ours(captures: list[str], seed: int = 0) -> qtriage.FusionClassifier:
    data = qtriage.read(list(map(path_of, captures)))
    return qtriage.FusionClassifier(random_state=seed).fit(data.X, data.y)


def train_peer(captures: list[str], ports: pl.DataType) -> Pipeline:
    flows = for_pandas(pl.concat(map(cells_of, captures)).drop_nulls("label"), ports)
    return Pipeline.fit(flows[FEATURES], flows["label"])


def judged(capture: str, scores: pl.DataFrame) -> pl.DataFrame:
    """The labelled conversations, the highest score first. One malicious flow makes one so."""
    is_malicious = (pl.col("label") == "Malicious").any().alias("malicious")
    truth = cells_of(capture).drop_nulls("label").group_by(ENDS).agg(is_malicious)
    both = scores.cast(dict.fromkeys(ENDS, pl.String)).join(truth, ENDS, maintain_order="left")
    assert both.height == truth.height
    return both


def our_queue(capture: str, seed: int) -> pl.DataFrame:
    model = train_ours([name for name in CAPTURES if name != capture], seed)
    found = qtriage.queue(model, path_of(capture)).rename(dict(zip(OUR_ENDS, ENDS, strict=True)))
    return judged(capture, found.with_columns(alarm=pl.col("verdict") == "Malicious"))


def peer_queue(capture: str, ports: pl.DataType) -> pl.DataFrame:
    pipeline = train_peer([name for name in CAPTURES if name != capture], ports)
    found = ranked(pipeline, for_pandas(cells_of(capture), ports)).reset_index()
    scores = pl.DataFrame(found[[*ENDS, "score"]].to_dict("list"))
    return judged(capture, scores.with_columns(alarm=pl.col("score") > 0.5))


def figures(queue: pl.DataFrame) -> dict[str, float]:
    """In the precision, tied scores are one step, so neither side gains from their order."""
    malicious = queue["malicious"]
    if not malicious.any():
        return {"false alarms": queue["alarm"].sum()}
    return {
        PRECISION: average_precision_score(malicious, queue["score"]),
        "rank of the first": malicious.arg_max() + 1,
    }


def quality(seeds: range) -> list[dict]:
    results, precisions = [], []
    for capture in CAPTURES:
        queues = [our_queue(capture, seed) for seed in seeds]
        ours = pl.DataFrame(map(figures, queues))
        peers = {name: figures(peer_queue(capture, ports)) for name, ports in PEERS.items()}
        case = f"{capture}, {queues[0]['malicious'].sum():,} of {queues[0].height:,} malicious"
        results += [
            result("queue", f"{case}; {name}", ours[unit].mean(), theirs[unit], unit)
            for unit in ours.columns
            for name, theirs in peers.items()
        ]
        if PRECISION in ours.columns:
            precisions.append([*(theirs[PRECISION] for theirs in peers.values()), *ours[PRECISION]])
    means = np.mean(precisions, axis=0).tolist()
    by_seed = means[len(PEERS) :]
    for name, theirs in zip(PEERS, means, strict=False):
        results.append(
            result("queue", f"mean; {name}", np.mean(by_seed).item(), theirs, PRECISION, "above")
        )
    return [*results, result("queue", "mean; our worst seed", min(by_seed), None, PRECISION)]


def write_log(path: Path, rows: int) -> None:
    """The captures over and over, each copy with a day, sources and features of its own."""
    flows = pl.concat(map(cells_of, CAPTURES)).drop("label")
    with path.open("wb") as file:
        file.write("\t".join(["#separator \\x09\n#fields", *FIELDS]).encode() + b"\n")
        for copy, first in enumerate(range(0, rows, flows.height)):
            source = pl.col("id.orig_h").str.replace(r"^\d+\.", f"{copy + 1}.")
            changed = flows.head(rows - first).with_columns(
                source,
                pl.col("ts").cast(float) + 86_400 * copy,
                pl.col("duration").cast(float) * (1 + copy / 100),
                pl.col("orig_ip_bytes").cast(int) + copy,
            )
            changed.write_csv(
                file, include_header=False, separator="\t", null_value="-", float_precision=6
            )


def speed_and_memory(quick: bool) -> list[dict]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        log, out = folder / "conn.log", folder / "queue.csv"
        train_ours(list(CAPTURES)).save(folder)
        train_peer(list(CAPTURES), pl.Int64).save(folder)
        write_log(log, rows := 100_000 if quick else 1_000_000)
        seconds = median_seconds(
            command([sys.executable, "-m", "qtriage"], "queue", folder, log, "-o", out),
            command([sys.executable, "-m", "benchmarks.queue_script"], folder, log, out),
            runs=1 if quick else 3,
        )
        write_log(log, 10 * rows)
        return [
            result("queue", f"file to file, {rows:,} flows", *seconds, "s", "2x"),
            *memory.measure(f"queue, {10 * rows:,} flows", "1 GB", "queue", folder, log, "-o", out),
        ]
