"""Times as logs and people write them. One without a zone is UTC."""

import polars as pl

from qtriage.errors import DataError

UTC = pl.Datetime("us", "UTC")
ISO = "%Y-%m-%dT%H:%M:%S%.6fZ"

_YEAR_FIRST = r"^(\d{4})[:/.](\d\d?)[:/.](\d\d?)"
_YEAR_LAST = r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4})"
_ZONE = r":\d\d(\.\d+)? ?(Z|UTC|GMT|[+-]\d\d(:?\d\d)?)$"
_FORMATS = (
    "%Y-%m-%d %H:%M:%S%.f%#z",
    "%Y-%m-%d %H:%M:%S%.f",
    "%Y-%m-%d %I:%M:%S %p",
    "%Y-%m-%d %H:%M%#z",
    "%Y-%m-%d %H:%M",
    "%Y-%m-%d %I:%M %p",
    "%Y-%m-%d",
)
_YEAR_5000 = 1e11
"""In seconds since 1970. A larger number counts a finer unit."""


def date_readings(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Text as times, read day first and read month first. Null where it is no time."""
    cell = pl.first().str.replace(_YEAR_FIRST, "$1-$2-$3").str.replace(r"(\d)T(\d)", "$1 $2")
    dashed = text.to_frame().select(cell.str.replace(r" ?(UTC|GMT)$", "")).to_series()
    if not dashed.str.contains(_YEAR_LAST).any():
        times = _datetimes(dashed)
        return times, times
    return (
        _datetimes(dashed.str.replace(_YEAR_LAST, "$3-$2-$1")),
        _datetimes(dashed.str.replace(_YEAR_LAST, "$3-$1-$2")),
    )


def _datetimes(text: pl.Series) -> pl.Series:
    times = pl.Series(text.name, dtype=UTC).clear(len(text))
    for form in _FORMATS:
        if times.count() == text.count():
            break
        times = times.fill_null(text.str.to_datetime(form, time_zone="UTC", strict=False))
    return times


def to_moments(column: pl.Series, day_first: bool = False) -> pl.Series:
    """Dates, or seconds to nanoseconds since 1970, in UTC. Null where a cell is neither.

    >>> to_moments(pl.Series(["86400", "1970-01-02T02:00:00+02:00", "-"])).dt.epoch("s").to_list()
    [86400, 86400, None]
    """
    if isinstance(column.dtype, pl.Datetime | pl.Date):
        return column.cast(UTC)
    text = column if column.dtype.is_numeric() else column.cast(pl.String)
    numbers = text.cast(pl.Float64, strict=False)
    moments = _since_1970(numbers)
    if numbers.count() == text.count():
        return moments
    by_day, by_month = date_readings(text.set(numbers.is_not_null(), None).str.strip_chars())
    if day_first or by_day.count() > by_month.count():
        return moments.fill_null(by_day)
    if by_day.count() == by_month.count() and not by_day.equals(by_month):
        doubtful = text.filter(by_day.ne_missing(by_month))[0]
        raise DataError(
            f"The date {doubtful!r} in {column.name!r} could be day first or month first. "
            "Write it year first."
        )
    return moments.fill_null(by_month)


def _since_1970(numbers: pl.Series) -> pl.Series:
    count = pl.first()
    microseconds = (
        pl.when(count < _YEAR_5000)
        .then(count * 1e6)
        .when(count < _YEAR_5000 * 1e3)
        .then(count * 1e3)
        .when(count < _YEAR_5000 * 1e6)
        .then(count)
        .otherwise(count / 1e3)
    )
    known = pl.when(microseconds.is_between(0, _YEAR_5000 * 1e6)).then(microseconds.round())
    return numbers.to_frame().select(known.cast(pl.Int64).cast(UTC)).to_series()


def lacks_zone(column: pl.Series) -> bool:
    """Whether some of these times are taken as UTC without saying so themselves."""
    if isinstance(column.dtype, pl.Datetime):
        return column.dtype.time_zone is None
    text = column.cast(pl.String).str.strip_chars()
    return bool((text.str.contains(r"\d[-/.]\d+[-/.]\d") & ~text.str.contains(_ZONE)).any())
