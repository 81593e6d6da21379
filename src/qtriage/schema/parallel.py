"""Work on the columns of a frame side by side."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import polars as pl

Result = TypeVar("Result")

_ROWS_WORTH_A_THREAD = 20_000


def map_columns(
    function: Callable[[pl.Series], Result], columns: Sequence[pl.Series]
) -> list[Result]:
    """Polars releases the interpreter's lock, so threads help once columns are long."""
    if not columns or len(columns[0]) < _ROWS_WORTH_A_THREAD:
        return list(map(function, columns))
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        return list(pool.map(function, columns))
