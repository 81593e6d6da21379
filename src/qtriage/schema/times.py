"""A column of times, as something that sorts."""

import polars as pl

from qtriage.errors import DataError
from qtriage.readers.times import date_readings
from qtriage.schema.cells import MISSING, parse_numbers


def parse_times(column: pl.Series) -> pl.Series:
    """Numbers stay numbers, and dates become datetimes. Null where the time is missing.

    >>> parse_times(pl.Series(["13/07/2017 8:55", "2017-07-01T10:00:00Z"])).arg_sort().to_list()
    [1, 0]
    """
    if column.dtype.is_temporal():
        return column
    numbers, bad_cells = parse_numbers(column)
    if not bad_cells:
        return numbers
    text = column.cast(pl.String).str.strip_chars().replace(MISSING, None)
    day_first, month_first = date_readings(text)
    best = max(day_first, month_first, key=pl.Series.count)
    if best.count() < text.count():
        unread = text.filter(best.is_null()).drop_nulls()[0]
        raise DataError(f"The column {column.name!r} holds {unread!r}, which is not a time.")
    same_order = day_first.rank("dense").equals(month_first.rank("dense"))
    if day_first.count() == month_first.count() and not same_order:
        raise DataError(
            f"The dates in the column {column.name!r} could be day first or month first, and the "
            "order of the rows depends on it. Write them year first."
        )
    return best
