"""A model of Catak's reduced traces, on the full traces of samples that it never saw."""

import os
from pathlib import Path

import polars as pl
from sklearn.metrics import f1_score

import qtriage
from benchmarks.measuring import median_seconds, result

FULL_TRACES_OF_EACH_CLASS = 101
"""They are the first of their class in the reduced file."""


def run(quick: bool) -> list[dict]:
    folder = Path(os.environ["QTRIAGE_DATA"]) / "catak"
    reduced = qtriage.read(folder / "reconstructed_first_calls.csv.gz", target="class")
    sides = {"labels": folder / "100_types.zip", "names": folder / "ApiIndex.txt.gz"}
    full = qtriage.read(folder / "100_calls.zip", **sides)
    place = reduced.y.to_frame().select(pl.int_range(pl.len()).over("class")).to_series()
    withheld = place < FULL_TRACES_OF_EACH_CLASS
    model = qtriage.FusionClassifier(dqn={"steps": 100} if quick else None)
    model.fit(reduced.X.filter(~withheld), reduced.y.filter(~withheld))
    scores = (
        f1_score(y, model.predict(X), average="macro")
        for X, y in [(full.X, full.y), (reduced.X.filter(withheld), reduced.y.filter(withheld))]
    )
    [seconds] = median_seconds(lambda: model.predict(full.X), runs=1)
    calls = f"scoring {full.X['api'].list.len().sum():,} calls"
    return [
        result("traces", "full beside reduced", *scores, "macro-F1", "within 0.02"),
        result("traces", calls, seconds, None, "s"),
    ]
