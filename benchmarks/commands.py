"""The other jobs through the command and through Python, on a small and a large table of flows.

No library does these jobs whole. Each stands beside the part that any script for it would have to
do: XGBoost's scoring of the same file or, where the job trains, one training on it.
"""

import subprocess
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
import polars as pl

import qtriage
from benchmarks import shapes
from benchmarks.measuring import command, median_seconds, result
from benchmarks.predict import OURS, PEER
from benchmarks.xgboost_service import Pipeline

CLASSES, COLUMNS, KNOWN_ROWS = 6, 20, 2000
TRAINS = ("validate", "check-labels")


def run(quick: bool) -> list[dict]:
    warnings.simplefilter("ignore")
    sizes = [KNOWN_ROWS] if quick else [KNOWN_ROWS, 200_000]
    with tempfile.TemporaryDirectory() as name:
        return [row for rows in sizes for row in measure(Path(name), rows)]


def jobs(folder: Path) -> dict[str, tuple[list[object], Callable[[], object]]]:
    """Each one's arguments, and the same in Python."""
    data, known, out = folder / "rows.csv", folder / "known.csv", ("-o", folder / "out.csv")
    model, page, default = qtriage.load(folder), folder / "report.html", qtriage.FusionClassifier()
    return {
        "evaluate": ([folder, data], partial(qtriage.evaluate, model, data)),
        "evaluate --html": (
            [page, folder, data],
            partial(qtriage.evaluate, model, data, html=page),
        ),
        "queue": ([folder, data, *out], partial(qtriage.queue, model, data)),
        "drift": ([folder, data], partial(qtriage.drift, model, data)),
        "suggest": (
            [folder, data, "--budget", 50, *out],
            partial(qtriage.suggest, model, data, budget=50),
        ),
        "similar": (
            [folder, data, "--in", known, *out],
            partial(qtriage.similar, model, data, within=known),
        ),
        "validate": ([data], partial(qtriage.validate, default, data)),
        "check-labels": ([data, *out], partial(qtriage.check_labels, data)),
    }


def measure(folder: Path, rows: int) -> list[dict]:
    """Each is timed once. On the small table, Python first runs it untimed, for its imports."""
    flows = pl.DataFrame(shapes.flows(rows, CLASSES, COLUMNS).to_dict("list"))
    flows.write_csv(data := folder / "rows.csv")
    flows.head(KNOWN_ROWS).write_csv(folder / "known.csv")
    command(OURS, "train", data, "-o", folder)()

    def train() -> Pipeline:
        table = pd.read_csv(data)
        return Pipeline.fit(table.drop(columns="label"), table["label"].to_numpy())

    script = (
        command(PEER, "train", folder, data),
        command(PEER, "predict", folder, data, folder / "p"),
    )
    peer = train()
    in_python = (
        train,
        lambda: peer.shares(pd.read_csv(data, dtype=peer.types).drop(columns="label")),
    )
    floors = {"command": median_seconds(*script, runs=1)}
    floors["Python"] = median_seconds(*in_python, runs=1)
    results = []
    for name, (arguments, function) in jobs(folder).items():
        if rows == KNOWN_ROWS:
            function()
        program = [*OURS, *name.split(), *map(str, arguments)]
        calls = partial(subprocess.run, program, check=True, capture_output=True), function
        for (door, (training, scoring)), own in zip(
            floors.items(), median_seconds(*calls, runs=1), strict=True
        ):
            floor = training if name in TRAINS else scoring
            results.append(result("commands", f"{rows:,} rows, {name}, {door}", own, floor, "s"))
    return results
