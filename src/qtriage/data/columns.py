"""What became of each column, as `train` and `inspect` report it."""

import math
from collections import defaultdict
from collections.abc import Container, Mapping
from functools import partial

import msgspec
import numpy as np
import polars as pl

from qtriage.encoders.tokens import UNKNOWN, factorise
from qtriage.readers.table import Kind
from qtriage.schema.association import power_of_pairs
from qtriage.schema.identifiers import COUNTER
from qtriage.schema.inference import Inferred
from qtriage.schema.label_leaks import GIVES_AWAY, ONE_HOT
from qtriage.schema.meanings import is_destination_port
from qtriage.schema.number_style import Marks
from qtriage.schema.parallel import map_columns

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
    missing, infinite, categories = {}, {}, []
    for column in found.features.get_columns():
        name, kind = column.name, found.schema.kinds[column.name]
        if blanks := column.null_count() - found.bad_cells.get(name, 0):
            missing[name] = blanks
        if kind == "number" and not math.isfinite(column.sum()):
            infinite[name] = int(column.is_infinite().sum())
        if kind == "category" and labels.count():
            categories.append(column)
    suspects = _suspects(categories, labels)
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


def _suspects(categories: list[pl.Series], labels: pl.Series) -> dict[str, float]:
    _, classes = factorise(labels.cast(pl.String))
    powers = map_columns(partial(_power_on_repeats, classes=classes - UNKNOWN), categories)
    return {
        column.name: power
        for column, power in zip(categories, powers, strict=True)
        if power >= (_TELLING_PORT if is_destination_port(column.name) else _TELLING_CATEGORY)
    }


def _power_on_repeats(column: pl.Series, classes: np.ndarray) -> float:
    """A value seen once predicts its own row and nothing else, so all such values count as one."""
    codes = factorise(column)[1] - UNKNOWN  # A missing cell has the code 0.
    codes[np.bincount(codes).take(codes) == 1] = 0
    width = int(classes.max()) + 1
    pairs, rows = np.unique_counts(codes.astype(np.int64) * width + classes)
    return power_of_pairs(
        pl.DataFrame({"given": pairs // width, "guessed": pairs % width, "len": rows})
    )
