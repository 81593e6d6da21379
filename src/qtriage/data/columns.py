"""What became of each column, as `train` and `inspect` report it."""

import math
from collections import defaultdict
from collections.abc import Container, Mapping

import msgspec
import polars as pl

from qtriage.readers.table import Kind
from qtriage.schema.association import predictive_power
from qtriage.schema.identifiers import COUNTER
from qtriage.schema.inference import Inferred
from qtriage.schema.label_leaks import GIVES_AWAY, ONE_HOT
from qtriage.schema.meanings import is_destination_port
from qtriage.schema.number_style import Marks

_TELLING_PORT, _TELLING_CATEGORY = 0.8, 0.98
_SURPRISING = (COUNTER, GIVES_AWAY, ONE_HOT)
"""Reasons that lie in the values, and that `read` has acted on without a word."""


class ColumnReport(msgspec.Struct, frozen=True):
    """The features by kind, the other columns with their reasons, and cells counted by column."""

    kinds: dict[str, Kind]
    dropped: dict[str, str]
    missing_cells: dict[str, int] = {}
    infinite_cells: dict[str, int] = {}
    bad_cells: dict[str, int] = {}
    """Text in a column of numbers. It is learnt as missing."""
    suspects: dict[str, float] = {}
    """Features that predict the label alone, with the share of wrong guesses that each avoids."""
    marks: Marks = {}


def report_columns(found: Inferred, labels: pl.Series) -> ColumnReport:
    missing, infinite, suspects = {}, {}, {}
    for column in found.features.get_columns():
        name, kind = column.name, found.schema.kinds[column.name]
        if blanks := column.null_count() - found.bad_cells.get(name, 0):
            missing[name] = blanks
        if kind == "number" and not math.isfinite(column.sum()):
            infinite[name] = int(column.is_infinite().sum())
        if kind == "category" and labels.count():
            power = _power_on_repeats(column, labels)
            if power >= (_TELLING_PORT if is_destination_port(name) else _TELLING_CATEGORY):
                suspects[name] = power
    schema = found.schema
    return ColumnReport(
        schema.kinds, schema.dropped, missing, infinite, found.bad_cells, suspects, found.marks
    )


def left_out_warning(dropped: Mapping[str, str], known: Container[str | None]) -> str | None:
    """For `fit`, which prints no report. `known` were left out before it, as by their format."""
    names_by_reason = defaultdict(list)
    for name, reason in dropped.items():
        if reason in _SURPRISING or name not in known:
            names_by_reason[reason].append(repr(name))
    if not names_by_reason:
        return None
    listing = "; ".join(f"{', '.join(names)} ({why})" for why, names in names_by_reason.items())
    return f"Not learnt from: {listing}. To learn from a column all the same, name it in keep."


def _power_on_repeats(column: pl.Series, labels: pl.Series) -> float:
    """A value seen once predicts its own row and nothing else, so all such values count as one."""
    counts = column.alias("value").value_counts()
    lone = counts["value"].filter(counts["count"] == 1)
    return predictive_power(column.replace(lone, None) if len(lone) else column, labels)
