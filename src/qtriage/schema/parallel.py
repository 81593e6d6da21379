"""Work on the columns of a frame side by side."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import polars as pl

from qtriage.cores import map_in_threads

Result = TypeVar("Result")

_ROWS_WORTH_A_THREAD = 20_000
_NUMBERS_WORTH_A_THREAD = 200_000
"""A pass over fewer is done sooner than threads can hand each other the interpreter's lock."""


def map_columns(
    function: Callable[[pl.Series], Result], columns: Sequence[pl.Series]
) -> list[Result]:
    """Polars releases the interpreter's lock, so threads help once columns are long."""
    if not columns or len(columns[0]) < _ROWS_WORTH_A_THREAD:
        return list(map(function, columns))
    if len(columns[0]) >= _NUMBERS_WORTH_A_THREAD:
        return map_in_threads(function, columns)
    others = iter(map_in_threads(function, [each for each in columns if not _is_plain(each)]))
    return [function(column) if _is_plain(column) else next(others) for column in columns]


def _is_plain(column: pl.Series) -> bool:
    return column.dtype.is_numeric() or column.dtype == pl.Boolean
