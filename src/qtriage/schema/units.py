"""Numbers that are written with a unit: durations, and counts such as `1.7 M`."""

from typing import Literal

import polars as pl

from qtriage.schema.meanings import is_duration, is_moment, is_volume

Unit = Literal["seconds", "count"]

_LONGEST = 64
_AMOUNT = r"\d+(?:\.\d*)?"
_SCALED = (
    rf"(?i)^(?<amount>[-+]?{_AMOUNT}) ?(?:(?<prefix>[kmgt])(?<binary>i)?)?"
    r"(?:b|bytes?|bits?|[bp]ps)?(?:/s)?$"
)
_POWERS = {"k": 1, "m": 2, "g": 3, "t": 4}
_CLOCK = (
    r"^(?:(?<days>-?\d+)(?: ?d(?:ays?)?,? \+?|[.+]))??(?<minus>-)?"
    r"(?:(?<hours>\d+):)?(?<minutes>\d+):(?<seconds>[0-5]\d(?:\.\d*)?)$"
)
_SPREADSHEET_DAY_ZERO = r"^(1899-12-3[01]|1900-01-00)[ T]"
_TERMS = {
    "d|days?": 86400,
    "h|hrs?|hours?": 3600,
    "m|mins?|minutes?": 60,
    "s|secs?|seconds?": 1,
    "ms|msecs?|milliseconds?": 1e-3,
    "[u\xb5\u03bc]s|usecs?|microseconds?": 1e-6,
    "ns|nanoseconds?": 1e-9,
}
_SPELT_OUT = "^" + "".join(f"(?:({_AMOUNT}) ?(?:{unit}),? ?)?" for unit in _TERMS) + "$"
_ISO_8601 = r"^P(\d+D)?(T([\d.]+[HMS])+)?$"
_ON_A_DIAL = r"^([01]?\d|2[0-3]):\d\d(:\d\d)?([.,]\d*)?$|^\d\d:\d\d[.,]\d+$"
_DATE_WITH_COLONS = r"^(19|20)\d\d:[01]\d:[0-3]\d$"
_UNDER_AN_HOUR = r"^(00?:\d\d:\d\d|\d\d?:\d\d[.,])"


def find_unit(spellings: pl.Series, name: str) -> Unit | None:
    """The unit of a column, from those of its distinct cells that are no plain numbers."""
    spellings = spellings.str.strip_chars()
    spellings = spellings.filter(spellings.str.contains(r"^[-+P]?T?[0-9]"))
    if spellings.str.contains(_DATE_WITH_COLONS).sum() >= len(spellings) / 2:
        return None
    counts = _counts(spellings).count()
    seconds = 0 if _are_times_of_day(spellings, name) else _seconds(spellings).count()
    if seconds == counts > 0:  # Only `5m` is both.
        return "count" if is_volume(name) else "seconds"
    if seconds > counts:
        return "seconds"
    return "count" if counts else None


def with_unit(cells: pl.Series, numbers: pl.Series, unit: Unit) -> tuple[pl.Series, int]:
    """`numbers` with the cells that have the unit filled in, and how many those are.

    >>> cells = pl.Series(["12", "00:01:04.5", "1 days 00:00:01", "PT2M", "1h 5m"])
    >>> with_unit(cells, cells.cast(pl.Float64, strict=False), "seconds")[0].to_list()
    [12.0, 64.5, 86401.0, 120.0, 3900.0]
    """
    text = cells.dt.to_string("%T%.f") if cells.dtype == pl.Time else cells.cast(pl.String)
    unread = text.filter(numbers.is_null()).unique().drop_nulls()
    amounts = (_seconds if unit == "seconds" else _counts)(unread.str.strip_chars())
    filled = numbers.fill_null(text.replace_strict(unread, amounts, default=None))
    not_a_time = int((text == "NaT").sum())  # pandas' missing duration.
    return filled, filled.count() - numbers.count() + not_a_time


def _are_times_of_day(spellings: pl.Series, name: str) -> bool:
    """`10:15:00` is one, unless the name says otherwise or most such cells are under an hour."""
    spellings = spellings.str.replace(_SPREADSHEET_DAY_ZERO, "")
    if is_duration(name) or spellings.str.contains(_ON_A_DIAL).sum() < len(spellings) * 0.9:
        return False
    return is_moment(name) or spellings.str.contains(_UNDER_AN_HOUR).sum() <= len(spellings) / 2


def _plain(text: pl.Series) -> pl.Series:
    """With single spaces, and a point for a comma that cannot be a mark of thousands."""
    short = text.set(text.str.len_bytes() > _LONGEST, None).str.replace_all(r"\s+", " ")
    return short.str.replace(r"(:\d\d),(\d)|(\d),(\d\d?(?:\D|$))", "${1}${3}.${2}${4}")


def _counts(text: pl.Series) -> pl.Series:
    parts = _plain(text).str.extract_groups(_SCALED).struct.unnest()
    base = pl.when(pl.col("binary").is_null()).then(1000.0).otherwise(1024.0)
    power = pl.col("prefix").str.to_lowercase().replace_strict(_POWERS, default=0)
    counts = parts.select(pl.col("amount").cast(pl.Float64, strict=False) * base**power)
    return counts.to_series().set(~text.str.contains("[A-Za-z]$").fill_null(False), None)


def _seconds(text: pl.Series) -> pl.Series:
    text = _plain(text)
    on_clock = _clock_seconds(text)
    return on_clock.fill_null(_spelt_seconds(text)) if on_clock.has_nulls() else on_clock


def _clock_seconds(text: pl.Series) -> pl.Series:
    """As nfdump, spreadsheets, Python, pandas, .NET and Splunk write them."""
    parts = text.str.replace(_SPREADSHEET_DAY_ZERO, "").str.extract_groups(_CLOCK).struct.unnest()
    days, hours, minutes, seconds = (
        pl.col(part).cast(pl.Float64, strict=False)
        for part in ("days", "hours", "minutes", "seconds")
    )
    sign = pl.when(pl.col("minus").is_null()).then(1).otherwise(-1)
    clock = hours.fill_null(0) * 3600 + minutes * 60 + seconds
    return parts.select(days.fill_null(0) * 86400 + sign * clock).to_series()


def _spelt_seconds(text: pl.Series) -> pl.Series:
    """`1h2m3s`, `250 ms`, and ISO 8601's `PT4.1S`."""
    iso = text.str.contains(_ISO_8601).fill_null(False)
    text = text.str.replace_all("[PT]", "").str.to_lowercase().zip_with(iso, text)
    terms = text.str.extract_groups(_SPELT_OUT).struct.unnest().cast(pl.Float64, strict=False)
    pairs = zip(terms.columns, _TERMS.values(), strict=True)
    total = pl.sum_horizontal(pl.col(term) * seconds for term, seconds in pairs)
    return terms.select(pl.when(pl.any_horizontal(pl.all().is_not_null())).then(total)).to_series()
