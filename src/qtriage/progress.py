"""How long work tells its caller of its progress."""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from qtriage.readers import Table

Progress = Callable[[int, int], None]
"""Called now and then with the work done and the work in all."""

RowsDone = Callable[[int], None]
"""For input whose end is not known."""


def reported(batches: Iterable["Table"], progress: RowsDone | None) -> Iterator["Table"]:
    rows = 0
    for table in batches:
        yield table
        if progress:
            progress(rows := rows + table.cells.height)
