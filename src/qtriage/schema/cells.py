"""Cells to numbers, categories and call lists, the same whichever library read them."""

import math
from collections.abc import Callable

import numpy as np
import polars as pl

from qtriage.readers.calls import split_calls
from qtriage.schema.number_style import plain_where_sure

MISSING = [
    *("", "-", "?"),
    # What pandas reads as missing, so that a file means the same through either route.
    *("NA", "N/A", "n/a", "<NA>", "#NA", "#N/A", "#N/A N/A", "NULL", "null", "None"),
    *("NaN", "nan", "-NaN", "-nan", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"),
]
CALLS = pl.List(pl.String)

_TRUTH = {"true": 1.0, "false": 0.0}
_TYPESET = {"\u2212": "-", "\u221e": "inf"}
_GROUPED = r"(\d)[\x{a0}\x{202f}\x{2009}'\x{2019}](\d{3})"
"""Not by plain spaces, which part call ids."""
_LONGEST_NUMBER = 400
_GLANCED_ROWS, _ROWS_WORTH_A_GLANCE = 1000, 10_000
_PLAIN_NUMBER = r"^[+-]?\d{1,15}(\.\d*)?$"


def parse_numbers(column: pl.Series) -> tuple[pl.Series, int]:
    """The column as numbers with null for NaN, and the count of cells that were other text."""
    dtype = type(column.dtype)
    if dtype is not pl.Decimal and dtype.is_numeric():
        return _without_nan(column), 0
    if dtype is pl.Duration:
        return column.dt.total_microseconds() / 1e6, 0
    if dtype is pl.Datetime or dtype is pl.Date:
        return column.dt.epoch("us") / 1e6, 0
    if dtype is pl.Boolean:
        return column.cast(pl.UInt8), 0
    numbers, bad_cells = _parse_text(column if dtype is pl.String else column.cast(pl.String))
    return _without_nan(numbers), bad_cells


def _counts(text: pl.Series) -> pl.Series | None:
    """The numbers, if all are counts. As such they take a third less time to parse."""
    for part in text.head(_GLANCED_ROWS), text:
        counts = part.cast(pl.UInt32, strict=False)
        if counts.null_count() > part.null_count():
            return None
    return counts.cast(pl.Float64, wrap_numerical=True)


def _parse_text(text: pl.Series) -> tuple[pl.Series, int]:
    if len(text) > _ROWS_WORTH_A_GLANCE and (counts := _counts(text)) is not None:
        return counts, 0
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() == text.null_count():
        return numbers, 0
    # Only the cells that failed take the slower path, each distinct one once.
    failed = text.filter(numbers.is_null()).drop_nulls().alias("text").value_counts()
    trimmed = failed["text"].str.strip_chars().str.head(_LONGEST_NUMBER + 1)
    truth = trimmed.str.to_lowercase().replace_strict(_TRUTH, default=None)
    short = trimmed.set(trimmed.str.len_chars() > _LONGEST_NUMBER, None)
    repaired = _as_displayed(plain_where_sure(short)).fill_null(truth)
    if repaired.count():
        numbers = numbers.fill_null(text.replace_strict(failed["text"], repaired, default=None))
    return numbers, int(failed["count"].filter(repaired.is_null() & ~trimmed.is_in(MISSING)).sum())


def _as_displayed(text: pl.Series) -> pl.Series:
    """Numbers as a spreadsheet shows, and so saves, them: typeset, grouped or in per cent."""
    cell = pl.first().str.replace_many(_TYPESET)
    # Matches cannot overlap, so one pass takes only every other mark.
    cell = cell.str.replace_all(_GROUPED, "$1$2").str.replace_all(_GROUPED, "$1$2")
    cell = cell.str.replace(r"(\d)\s?%$", "${1}e-2")
    return text.to_frame().select(cell.cast(pl.Float64, strict=False)).to_series()


def _without_nan(numbers: pl.Series) -> pl.Series:
    # A sum is the quickest way to see that there is no NaN.
    has_nan = numbers.dtype.is_float() and math.isnan(numbers.sum())
    return numbers.fill_nan(None) if has_nan else numbers


def to_categories(
    column: pl.Series, respell: Callable[[pl.Series], pl.Series] | None = None
) -> pl.Series:
    """Trimmed text with null for missing, and one spelling for each number.

    >>> to_categories(pl.Series(["80", "80.0", " tcp", "-"])).to_list()
    ['80', '80', 'tcp', None]
    """
    text = column.cast(pl.String)
    distinct = text.drop_nulls().unique()
    spelt = spell(respell(distinct) if respell else distinct).replace(MISSING, None)
    changed = spelt.ne_missing(distinct)
    return text.replace(distinct.filter(changed), spelt.filter(changed)) if changed.any() else text


def spell(text: pl.Series) -> pl.Series:
    """Trim text, and spell numbers and truth values in one way."""
    cell = pl.first().str.strip_chars()
    number = cell.cast(pl.Float64, strict=False).cast(pl.String).str.strip_suffix(".0")
    return (
        text.to_frame()
        .select(
            pl.when(cell.str.contains(_PLAIN_NUMBER))
            .then(number)
            .when(cell.str.contains("^(True|TRUE|False|FALSE)$"))
            .then(cell.str.to_lowercase())
            .otherwise(cell)
        )
        .to_series()
    )


def to_calls(column: pl.Series) -> pl.Series:
    """Lists of call names or ids. A missing list is an empty one."""
    if not column.dtype.is_nested():
        return split_calls(column.cast(pl.String).replace(MISSING, None).fill_null(""))
    calls = column.cast(CALLS)
    if calls.has_nulls():
        calls = calls.fill_null([])
    lengths = calls.explode(empty_as_null=False).str.len_bytes().fill_null(0).to_numpy()
    return calls if np.all(lengths) else calls.list.filter(pl.element() != "")
