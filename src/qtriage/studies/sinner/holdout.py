"""The paper's preprocessing and its stratified 80/20 holdout."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from qtriage.data.roles import infer_columns
from qtriage.encoders.traces import TraceForm, Traces
from qtriage.errors import DataError
from qtriage.evaluation.splits import duplicate_groups, group_folds
from qtriage.models.presets import PRESETS
from qtriage.readers import Table
from qtriage.readers.table import Kind
from qtriage.schema.labels import class_counts
from qtriage.studies.sinner.published import PaperSet, preset_of
from qtriage.wording import listed

_LEAST_SUBSET_ROWS = 5
"""Of each class, so that a holdout of one in five tests every class."""


@dataclass(frozen=True)
class Holdout:
    """Every model of the study gets these rows in this form."""

    X: pl.DataFrame
    y: pl.Series
    X_test: pl.DataFrame
    y_test: pl.Series
    kinds: dict[str, Kind]
    seen: NDArray[np.bool_]
    """Which test rows have an identical training row."""
    notes: list[str]
    differences: list[str]
    """How these rows are known to differ from the paper's."""


def hold_out(rows: Table, paper: PaperSet | None, subset: int | None, seed: int) -> Holdout:
    rows, differences = _paper_classes(rows, paper) if paper else (rows, [])
    found = infer_columns(rows)
    features, labels, kinds, notes = found.features, rows.labels, found.schema.kinds, [*rows.notes]
    if columns := [name for name in kinds if kinds[name] == "calls"]:
        column = "api" if "api" in columns else columns[0]
        if others := [name for name in kinds if name != column]:
            notes.append(f"The input is the calls in {column!r} alone, without {listed(others)}.")
        traces, length = Traces.of(features[column]), PRESETS[preset_of(paper)]["max_calls"]
        if paper and paper.name in ("Catak", "Oliveira") and TraceForm.of(traces).each_once:
            differences.append("Each trace here lists a call once. The paper's keep later repeats.")
        features, kinds = _reduced(traces, length).to_frame(column), {column: "calls"}
        notes.append(f"Consecutive repeats are removed, and each trace is cut to {length} calls.")
    if subset is not None and subset < len(labels):
        chosen = _subset(labels, subset, seed)
        differences.append(f"This is a stratified subset: {len(chosen):,} of {len(labels):,} rows.")
        features, labels = features[chosen], labels.gather(chosen)
    ((train, test),) = group_folds(labels, np.arange(len(labels)), None, seed)
    twins = duplicate_groups(features)
    sides = features[train], labels.gather(train), features[test], labels.gather(test)
    return Holdout(*sides, kinds, np.isin(twins[test], twins[train]), notes, differences)


def _paper_classes(rows: Table, paper: PaperSet) -> tuple[Table, list[str]]:
    """The rows of the classes that the paper would keep, and whether it had as many."""
    counts = class_counts(rows.labels)
    kept = [
        name
        for name, count in counts.items()
        if count >= paper.least_rows
        and name.lower() != "benign"
        and (not paper.kept or name.lower() in paper.kept)
    ]
    if len(kept) < 2:
        raise DataError(
            f"The paper's preprocessing of {paper.name} keeps fewer than two of the classes "
            f"{listed(counts)}. If this is other data, give --like none."
        )
    dropped = {name: count for name, count in counts.items() if name not in kept}
    cause = f"of classes that the paper drops from {paper.name}: {listed(dropped)}"
    difference = f"There are {len(kept)} classes here, and {paper.classes} in the paper."
    rows = rows.without(~rows.labels.is_in(kept), cause)
    return rows, [] if len(kept) == paper.classes else [difference]


def _reduced(traces: Traces, length: int) -> pl.Series:
    traces = TraceForm(each_once=False, no_repeats=True, length=length).reduce(traces)
    calls = pl.DataFrame({"row": traces.rows, "call": traces.names.gather(traces.calls)})
    rows = pl.DataFrame({"row": np.arange(traces.height, dtype=traces.rows.dtype)})
    lists = rows.join(calls.group_by("row").agg("call"), "row", "left", maintain_order="left")
    return lists["call"].fill_null([])


def _subset(labels: pl.Series, size: int, seed: int) -> NDArray[np.intp]:
    draws = pl.DataFrame({"class": labels, "draw": np.random.default_rng(seed).random(len(labels))})
    quota = (pl.len() * (size / len(labels))).round().clip(_LEAST_SUBSET_ROWS)
    return np.flatnonzero(draws.select((pl.col("draw").rank() <= quota).over("class")).to_series())
