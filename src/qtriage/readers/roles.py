"""Which columns of a table are labels, ids or calls, as far as its layout tells."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import polars as pl

from qtriage.readers import calls, formats
from qtriage.readers.options import ReadOptions
from qtriage.readers.table import Table


def with_roles(tables: Iterable[Table], options: ReadOptions) -> Iterator[Table]:
    """Describe one file's batches. Layouts go by column names, so they survive a conversion."""
    steps_are_calls: bool | None = None
    for table in tables:
        steps = calls.step_columns(table.cells.columns)
        if steps and steps_are_calls is None and table.cells.height:
            steps_are_calls = steps[0] not in options.features and calls.holds_calls(
                table.cells[steps]
            )
        if steps and steps_are_calls:
            table = calls.gather(table, steps)
        described = (format.describe(table, options) for format in formats.REGISTRY)
        yield _pruned(next(filter(None, described), table))


def _pruned(table: Table) -> Table:
    """Give roles only to the columns that are there."""
    cells, present = table.cells, set(table.cells.columns)
    id = table.id if table.id in present else None
    return replace(
        table,
        cells=cells.with_columns(cells[id].cast(pl.String)) if id else cells,
        target=table.target if table.target in present else None,
        label_columns=tuple(name for name in table.label_columns if name in present),
        id=id,
        carried=tuple(name for name in table.carried if name in present),
        excluded={name: reason for name, reason in table.excluded.items() if name in present},
        kinds={name: kind for name, kind in table.kinds.items() if name in present},
    )
