"""The leak guard's first half: columns that say which row this is, or where and when it was."""

import re
from collections.abc import Iterable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from qtriage.readers.names import name_words
from qtriage.schema import meanings
from qtriage.schema.cells import to_categories
from qtriage.schema.kinds import Column, are_ports
from qtriage.schema.placeholders import means_no_value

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

_ADDRESS_NAME = (
    r"((src|source|dst|dest|destination) ?(ip|mac|addr|address|ip addr(ess)?)|id (orig|resp) h)"
)
_BY_NAME = {
    INDEX: re.compile(r"^(unnamed( \d+)*|index|idx|level 0|index level \d+|row( ?(num|number))?)$"),
    ID: re.compile(
        r"^((sample|flow|row|record|file|community) ?)?(id|uid|uuid|guid)$"
        r"|^((sample|file) ?)?(hash|md 5|sha (1|256|512))( hash)?$"
    ),
    SOURCE_PORT: re.compile(
        r"^(l 4 |tcp |udp )?(s|src|source|orig|client) ?(port|pt)( number)?$|^id orig p$"
    ),
    ADDRESS: re.compile(rf"^(ipv [46] )?{_ADDRESS_NAME}$"),
    TIMESTAMP: re.compile(r"^(ts|time ?stamp|date|date ?time|[sl]time)$"),
}
"""Names that leave little doubt. Any other needs the values to bear it out."""
_ENDS_IN_ADDRESS = re.compile(rf"\b{_ADDRESS_NAME}$")
_ENDS_IN_ID = re.compile(r"\b(id|uid|no|serial)$")
_NETWORK = re.compile(r"ip|addr|net|host|\b(src|dst|source|dest|destination|[sd]a)\b")

_ADDRESS = (
    r"(\d{1,3}(\.\d{1,3}){3}([:./]\d+)?|([[:xdigit:]]{2}[:-]){5}[[:xdigit:]]{2}"
    r"|([[:xdigit:]]{4}\.){2}[[:xdigit:]]{4}"
    r"|\[?(([[:xdigit:]]{1,4}:){7}[[:xdigit:]]{1,4}|[[:xdigit:]:]*::[[:xdigit:]:.]*)(\]:\d+|/\d+)?)"
)
_DATE = (
    r"\d{4}[-/:.]\d\d?[-/:.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d"
    r"|(19|20)\d\d-(0\d|1[0-2])"
)
_MONTH = r"jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_BY_TEXT = {
    ADDRESS: rf"(?-u)^{_ADDRESS}([ ,;|/]+{_ADDRESS})*$",
    TIMESTAMP: rf"(?-u)^({_DATE})([T ,@_-]+\d\d?:\d\d[ -~]*)?$"
    r"|^(\d\d/\d\d-)?\d\d?:\d\d:\d\d([.,]\d+)?( ?[AP]M)?$"
    rf"|(?i)^([a-z]{{3,9}},? )?(\d\d?[ /-])?({_MONTH})[a-z]*[ ./-]+\d[ -~]*(\d:\d\d|\d{{4}}$)",
}
_FLAG = r"(?i)^([01](\.0)?|t|true|f|false|y|yes|n|no)$"
_SHORT_CLOCK = r"^\d\d?:\d\d(\.\d+)?( ?[AP]M)?$"

_OTHER_ID = re.compile(r"^(?!.*\bparent\b).*\b(id|uid|uuid|guid)$")
_FEWEST_ROWS = 20
"""Below this, distinct values are no sign of anything."""
_FEW_PLACEHOLDERS = 3
_MOST_FILES = 10
_LOWEST_CLIENT_PORT = 1024
_EPOCH_SECONDS = (7e8, 2.2e9)
"""From 1992 to 2039."""


def is_named_id(name: str) -> bool:
    return _BY_NAME[ID].search(name_words(name)) is not None


def is_row_id(name: str) -> bool:
    """Whether the column may hold a further id of its own row, as `event_id` does."""
    return is_named_id(name) or _OTHER_ID.search(name_words(name)) is not None


def can_be_ids(cells: pl.Series) -> bool:
    if cells.dtype.is_nested():
        return False
    return not (cells.dtype.is_numeric() or cells.dtype == pl.String) or not _are_flags(cells)


def _are_flags(cells: pl.Series) -> bool:
    if cells.count() <= 2 or cells.head(_FEWEST_ROWS).drop_nulls().n_unique() > 2:
        return False
    distinct = cells.unique().drop_nulls().cast(pl.String)
    return len(distinct) <= 2 and distinct.str.contains(_FLAG).all()


def identifier_reason(column: Column, cells: pl.Series, name: str) -> str | None:
    """Why the column identifies rows, or None. `cells` are as they were before the cast."""
    values = column.values
    if values.dtype.is_nested():
        return _list_reason(column, name)
    if not name:
        return INDEX
    if column.is_flag:
        return None
    if reason := _name_reason(column, name):
        return reason
    if isinstance(cells.dtype, pl.Datetime | pl.Date | pl.Time) and not column.unit:
        return TIMESTAMP
    if not values.count():
        return EMPTY
    if column.kind == "category":
        return None if meanings.is_destination_port(name) else _text_reason(values, name)
    if column.unit == "seconds" or (column.unit and _are_mostly_scaled(cells, values)):
        return None
    # Where most cells hold 0 for "none", addresses and dates pass for stray text among numbers.
    if column.bad_cells > _FEW_PLACEHOLDERS and values.n_unique() <= _FEW_PLACEHOLDERS:
        return _text_reason(to_categories(cells), name)
    return _number_reason(values, name)


def _are_mostly_scaled(cells: pl.Series, numbers: pl.Series) -> bool:
    """No counter or time is written as `1.7 M`, but a stray cell may look so."""
    return cells.cast(pl.Float64, strict=False).count() < 0.95 * numbers.count()


def counts_from_start(numbers: pl.Series, times: Iterable[pl.Series]) -> bool:
    """Whether the numbers are one of these times, less the start of each capture."""
    for time in times:
        if _span(time) and 0.5 < _span(numbers) / _span(time) < 2:
            starts = (time.cast(pl.Float64) - numbers.cast(pl.Float64)).round(2).drop_nulls()
            if starts.n_unique() <= min(_MOST_FILES, numbers.n_unique() / _FEWEST_ROWS):
                return True
    return False


def _span(numbers: pl.Series) -> float:
    low, high = _bounds(numbers)
    return high - low


def _bounds(numbers: pl.Series) -> tuple[float, float]:
    low, high = numbers.min(), numbers.max()
    if isinstance(low, int | float) and isinstance(high, int | float):
        return low, high
    return 0, 0


def _name_reason(column: Column, name: str) -> str | None:
    words, values = name_words(name), column.values
    reason = next((reason for reason, pattern in _BY_NAME.items() if pattern.search(words)), None)
    if reason is None or _are_flags(values):
        return None
    if column.kind != "number":
        return reason
    # `stime` is also a process's time in the kernel, in ticks or hundredths of a second.
    if words.endswith(("stime", "ltime")) and _bounds(values)[1] < _EPOCH_SECONDS[0]:
        return None if (values.round(2) == values).all() else reason
    return reason


def _list_reason(column: Column, name: str) -> str | None:
    """A list of addresses or of times is known by its first items."""
    if not column.values.list.len().sum():
        return EMPTY
    if meanings.lists_tokens(name):
        return None
    firsts = column.values.list.first().drop_nulls()
    if column.kind == "number":
        return TIMESTAMP if _are_times(firsts, name) else None
    return _written_as(firsts.unique(), name)


def _text_reason(values: pl.Series, name: str) -> str | None:
    distinct = values.drop_nulls().unique()
    if reason := _written_as(distinct, name):
        return reason
    if meanings.is_source_port(name) and _are_client_ports(values.cast(pl.Float64, strict=False)):
        return SOURCE_PORT
    if len(distinct) < _FEWEST_ROWS:
        return None
    if meanings.is_moment(name):  # Unix times, among dates or words.
        numbers = distinct.cast(pl.Float64, strict=False).drop_nulls()
        if len(numbers) > len(distinct) / 2 and _are_times(numbers, name):
            return TIMESTAMP
    if meanings.is_port(name) and _are_client_ports(values.cast(pl.Float64, strict=False)):
        return SOURCE_PORT if len(distinct) > values.count() / 3 else None
    placeholders = distinct.filter(means_no_value(distinct))
    filled = values.count() - int(values.is_in(placeholders.implode()).sum())
    if _is_named_as_ids(name) and len(distinct) > filled / 3:
        return ID
    return UNIQUE if len(distinct) > 0.8 * filled else None


def _written_as(distinct: pl.Series, name: str) -> str | None:
    """Addresses or times, by their form. A few words without digits among them mean "none"."""
    written = distinct.filter(
        distinct.str.contains(r"[1-9][^.:/ -]*[.:/ -]|[.:/ -].*[1-9]|::|[a-fA-F]:")
    )
    words = len(distinct) - len(written)
    if words > max(min(len(written), _FEW_PLACEHOLDERS), 0.1 * len(distinct)):
        return None
    if written.is_empty() or meanings.is_version(name):
        return None

    def most_match(pattern: str) -> bool:
        return written.str.contains(pattern).sum() > 0.9 * len(written)

    if most_match(_BY_TEXT[ADDRESS]):
        # No host's address ends in 0, and most versions do.
        versions = written.str.ends_with(".0").sum() > len(written) / 2
        return None if versions and not _NETWORK.search(name_words(name)) else ADDRESS
    if most_match(_BY_TEXT[TIMESTAMP]) or (meanings.is_moment(name) and most_match(_SHORT_CLOCK)):
        return TIMESTAMP
    return None


def _is_named_as_ids(name: str) -> bool:
    return _ENDS_IN_ID.search(name_words(name)) is not None and not meanings.is_function(name)


def _are_client_ports(numbers: pl.Series) -> bool:
    return are_ports(numbers) and _bounds(numbers)[1] >= _LOWEST_CLIENT_PORT


def _number_reason(values: pl.Series, name: str) -> str | None:
    low, high = _bounds(values)
    if high - low + 1 < _FEWEST_ROWS and high < _LOWEST_CLIENT_PORT:
        return None
    if meanings.is_source_port(name) and _are_client_ports(values):
        return SOURCE_PORT
    if _ENDS_IN_ADDRESS.search(name_words(name)) and _are_packed_addresses(values):
        return ADDRESS
    if high > _EPOCH_SECONDS[0] and _are_times(values, name):
        return TIMESTAMP
    if high - low + 1 < max(_FEWEST_ROWS, values.count() / 3):
        return None
    numbers = values.drop_nulls().cast(pl.Float64).to_numpy()
    numbers = numbers[np.isfinite(numbers)]
    if len(numbers) < _FEWEST_ROWS or np.any(numbers != np.rint(numbers)):
        return None
    numbers = np.sort(numbers)
    distinct = np.count_nonzero(np.diff(numbers)) + 1
    if distinct <= (len(numbers) + 1) / 3:
        return None
    if _is_named_as_ids(name):
        return ID
    if meanings.is_quantity(name) and distinct < len(numbers):
        return None
    if numbers[0] == numbers[_FEW_PLACEHOLDERS] <= 0:
        numbers = numbers[numbers > numbers[0]]
    return COUNTER if _is_counter(numbers) else None


def _are_packed_addresses(numbers: pl.Series) -> bool:
    distinct = numbers.unique().drop_nulls().cast(pl.Float64)
    return distinct.is_between(2**24, 2**32).sum() > len(distinct) / 2


def _are_times(numbers: pl.Series, name: str) -> bool:
    """Unix times in any unit, but for a few placeholders. Under a time's name, most will do."""
    if meanings.is_volume(name):
        return False
    distinct = numbers.unique().drop_nulls().cast(pl.Float64)
    earliest, latest = _EPOCH_SECONDS
    units = (1, 1e3, 1e6, 1e9)
    dated = max(distinct.is_between(earliest * unit, latest * unit).sum() for unit in units)
    if meanings.is_moment(name):
        return dated >= max(1, len(distinct) / 2)
    return dated >= max(_FEWEST_ROWS, len(distinct) - _FEW_PLACEHOLDERS)


def _is_counter(numbers: NDArray[np.float64]) -> bool:
    """Judge by the gaps between the sorted values.

    Measurements that lie close together collide, as birthdays do. A counter never does, even when
    only a sample of its rows is left. Counters of several files do, but then leave no holes.
    """
    gaps = np.diff(numbers)
    steps = gaps[gaps > 0]
    if len(steps) < _FEWEST_ROWS - 1:
        return False
    if np.mean(steps == steps.min()) > 0.99:
        return len(steps) == len(gaps) or (len(steps) >= 100 and not _piles_up(numbers))
    expected_repeats = len(gaps) / (3 * np.median(steps))
    return bool(expected_repeats >= 10 and len(gaps) - len(steps) < expected_repeats / 10)


def _piles_up(numbers: NDArray[np.float64]) -> bool:
    """A count over a window also climbs one by one, but rests on a few values in quiet times.

    The counters of several files repeat a long run of values equally often.
    """
    repeats = np.sort(np.unique_counts(numbers).counts)[-_FEWEST_ROWS:]
    excess = repeats - repeats[0]
    return bool(excess.max() >= 3 and excess.sum() > len(numbers) / 100)
