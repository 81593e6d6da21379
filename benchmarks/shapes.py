"""Generated tables of extreme shapes through Python, the command and the server, beside XGBoost."""

import json
import tempfile
import urllib.request
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.measuring import command, median_seconds, result
from benchmarks.predict import OURS, PEER
from benchmarks.serve import serving
from benchmarks.xgboost_service import Pipeline
from qtriage import FusionClassifier

PATIENCE_SECONDS = 5
"""A pair of calls that takes longer than this is timed once."""
BATCH_CELLS = 300_000


def flows(rows: int, classes: int = 3, columns: int = 12) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    mix = 1 / np.arange(1, classes + 1)
    labels = rng.choice(classes, rows, p=mix / mix.sum())
    sizes = rng.lognormal(5 + 0.7 * rng.normal(size=(classes, columns))[labels]).round()
    table = pd.DataFrame(sizes).add_prefix("bytes_")
    services = pd.Index(["dns", "http", "smb", "ssh", "ssl"])
    table["service"] = services[(labels + rng.geometric(0.5, rows)) % len(services)]
    return labelled(table, labels)


def flags(rows: int, columns: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=rows)
    odds = 0.02 + 0.3 * (rng.random((3, columns)) < 0.003)
    cells = (rng.random((rows, columns)) < odds[labels]).astype(np.int64)
    return labelled(pd.DataFrame(cells).add_prefix("has_"), labels)


def traces(rows: int, calls: int) -> pd.DataFrame:
    rng, labels = np.random.default_rng(0), np.arange(rows) % 2
    names = np.array([f"NtCall{number}" for number in range(300)])
    lists = (names[(rng.zipf(1.3, calls) + label) % len(names)].tolist() for label in labels)
    return labelled(pd.DataFrame({"api": list(map(" ".join, lists))}), labels)


def labelled(table: pd.DataFrame, labels: np.ndarray) -> pd.DataFrame:
    names = pd.Index([f"family-{number}" for number in range(labels.max() + 1)])
    return table.assign(label=names[labels])


SHAPES = {
    "200 rows": partial(flows, 200),
    "2 million rows": partial(flows, 2_000_000),
    "30,000 columns": partial(flags, 1000, 30_000),
    "60 classes": partial(flows, 30_000, 60, 30),
    "million-call traces": partial(traces, 12, 1_000_000),
}


def run(quick: bool) -> list[dict]:
    shapes = list(SHAPES)[:1] if quick else SHAPES
    return [row for shape in shapes for row in measure(shape)]


def measure(shape: str) -> list[dict]:
    def timed(case: str, *calls: Callable[[], object]) -> dict:
        """Our first call compiles, and fills the cache of compilations."""
        calls[0]()
        seconds = median_seconds(*calls, runs=1)
        seconds = median_seconds(*calls) if sum(seconds) < PATIENCE_SECONDS else seconds
        return result("shapes", f"{shape}, {case}", *seconds, "s")

    X = SHAPES[shape]()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        pl.from_pandas(X).write_csv(data := folder / "rows.csv")
        y, ours, peers = X.pop("label").to_numpy(), FusionClassifier(), []
        rows = [timed("fit", partial(ours.fit, X, y), lambda: peers.append(Pipeline.fit(X, y)))]
        peer, typed = peers[-1], X.astype(peers[-1].types) if peers[-1].types else X
        rows += [
            timed("predict_proba", partial(ours.predict_proba, X), partial(peer.shares, typed)),
            timed(
                "train",
                command(OURS, "train", data, "-o", folder),
                command(PEER, "train", folder, data),
            ),
            timed(
                "predict",
                command(OURS, "predict", folder, data, "-o", folder / "out.csv"),
                command(PEER, "predict", folder, data, folder / "out.csv"),
            ),
        ]
        records = X.head(1 if "api" in X else BATCH_CELLS // X.shape[1]).to_dict("records")
        with (
            serving(*OURS, "serve", folder, "--port", "0", "--max-body", "64") as our_port,
            serving(*PEER, "serve", folder) as peer_port,
        ):
            for route, body in ("/predict", records[0]), ("/predict/batch", records):
                posts = (request(port, route, body) for port in (our_port, peer_port))
                rows.append(timed(route, *posts))
    return rows


def request(port: int, route: str, content: object) -> Callable[[], object]:
    body, headers = json.dumps(content).encode(), {"Content-Type": "application/json"}
    post = urllib.request.Request(f"http://127.0.0.1:{port}{route}", body, headers)
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return lambda: direct.open(post, timeout=600).read()
