"""The leak guard's first half: columns that say which row this is, or where and when it was."""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from qtriage.readers.names import name_words
from qtriage.schema.kinds import Column, is_destination_port

ID = "an id"
INDEX = "a row index"
COUNTER = "a counter: its whole numbers hardly ever repeat"
UNIQUE = "an id or free text: most rows have a value of their own"
ADDRESS = "an address"
SOURCE_PORT = "a source port"
TIMESTAMP = "a timestamp"
EMPTY = "no values"

CARRIED = (ID, ADDRESS, SOURCE_PORT, TIMESTAMP)
"""Reasons of the columns that help an analyst find the row again."""

_BY_NAME = {
    INDEX: re.compile(r"^(unnamed( \d+)*|index|idx|level 0|index level \d+|row( ?(num|number))?)$"),
    ID: re.compile(
        r"^((sample|flow|row|record|file|community) ?)?(id|uid|uuid|guid)$"
        r"|^((sample|file) ?)?(hash|md 5|sha (1|256|512))( hash)?$"
    ),
    SOURCE_PORT: re.compile(
        r"^(l 4 |tcp |udp )?(s|src|source|orig|client) ?(port|pt)( number)?$|^id orig p$"
    ),
    ADDRESS: re.compile(
        r"^(ipv [46] )?(src|source|dst|dest|destination) ?(ip|mac|addr|address|ip addr(ess)?)$"
        r"|^id (orig|resp) h$"
    ),
    TIMESTAMP: re.compile(r"^(ts|time ?stamp|date|date ?time|[sl]time)$"),
}
_BY_TEXT = {
    ADDRESS: r"^(\d{1,3}(\.\d{1,3}){3}(:\d+)?|([[:xdigit:]]{2}[:-]){5}[[:xdigit:]]{2}"
    r"|([[:xdigit:]]{1,4}:){7}[[:xdigit:]]{1,4}|[[:xdigit:]:]*::[[:xdigit:]:]*)$",
    TIMESTAMP: r"^(\d{4}[-/:.]\d\d?[-/:.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d)"
    r"([T ,]+\d\d?:\d\d.*)?$|^\d\d?:\d\d:\d\d([.,]\d+)?$",
}
_ENDS_IN_ID = re.compile(r"\b(id|uid|no|serial)$")
_FEWEST_ROWS = 20
"""Below this, distinct values are no sign of anything."""
_EPOCH_SECONDS = (7e8, 2.2e9)
"""From 1992 to 2039."""


def is_named_id(name: str) -> bool:
    return _BY_NAME[ID].search(name_words(name)) is not None


def identifier_reason(column: Column, dtype: pl.DataType) -> str | None:
    """Why the column identifies rows, or None. `dtype` is its type before it was cast."""
    values = column.values
    if column.kind == "calls":
        return None if values.list.len().sum() else EMPTY
    words = name_words(values.name)
    if not values.name:
        return INDEX
    for reason, pattern in _BY_NAME.items():
        if pattern.search(words):
            return reason
    if isinstance(dtype, pl.Datetime | pl.Date | pl.Time):
        return TIMESTAMP
    if not values.count():
        return EMPTY
    named_id = _ENDS_IN_ID.search(words) is not None
    if column.kind == "number":
        return _number_reason(values, named_id)
    return None if is_destination_port(values.name) else _text_reason(values, named_id)


def _text_reason(values: pl.Series, named_id: bool) -> str | None:
    distinct = values.unique().drop_nulls()
    for reason, pattern in _BY_TEXT.items():
        if distinct.str.contains(pattern).sum() > 0.9 * len(distinct):
            return reason
    if len(distinct) < _FEWEST_ROWS:
        return None
    if named_id and len(distinct) > values.count() / 3:
        return ID
    return UNIQUE if len(distinct) > 0.8 * values.count() else None


def _number_reason(values: pl.Series, named_id: bool) -> str | None:
    low, high = values.min(), values.max()
    if not isinstance(low, int | float) or not isinstance(high, int | float):
        return EMPTY
    earliest, latest = _EPOCH_SECONDS
    dated = any(earliest * unit < low and high < latest * unit for unit in (1, 1e3, 1e6, 1e9))
    if dated and values.n_unique() >= _FEWEST_ROWS:
        return TIMESTAMP
    if high - low + 1 < max(_FEWEST_ROWS, values.count() / 3):
        return None
    numbers = values.drop_nulls().cast(pl.Float64).to_numpy()
    numbers = numbers[np.isfinite(numbers)]
    if len(numbers) < _FEWEST_ROWS or np.any(numbers != np.rint(numbers)):
        return None
    gaps = np.diff(np.sort(numbers))
    if np.count_nonzero(gaps) < len(gaps) / 3:
        return None
    return ID if named_id else COUNTER if _is_counter(gaps) else None


def _is_counter(gaps: NDArray[np.float64]) -> bool:
    """Judge by the gaps between the sorted values.

    Measurements that lie close together collide, as birthdays do. A counter never does, even when
    only a sample of its rows is left. Counters of several files do, but then leave no holes.
    """
    steps = gaps[gaps > 0]
    if len(steps) >= _FEWEST_ROWS - 1 and np.mean(steps == steps.min()) > 0.99:
        return len(steps) >= 100 or len(steps) == len(gaps)
    expected_repeats = len(gaps) / (3 * np.median(steps))
    return bool(expected_repeats >= 10 and len(gaps) - len(steps) < expected_repeats / 10)
