"""Reading a store without changing it: its rows, and which of some other rows it has forgotten."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from qtriage.forgetting.changes import renamed
from qtriage.forgetting.finding import Finder
from qtriage.forgetting.layout import with_settled_keys
from qtriage.forgetting.rows import ID, LABEL, identified_under
from qtriage.forgetting.store import Store
from qtriage.readers import Table
from qtriage.schema.conform import conform


def stored_rows(store: Store, size: int) -> Iterator[tuple[pl.Series, pl.Series, pl.DataFrame]]:
    """The ids, classes and features of the model's rows, at most `size` at a time."""
    with store.opened(writing=False) as snapshot:
        rows, contents = snapshot.rows(), snapshot.contents
        schema, layout, first = contents.plan.schema, contents.layout, 0
        classes = layout.classes_of(rows.index[LABEL]).cast(pl.String)
        for part in rows.parts:
            for cells in rows.whole(part).iter_slices(size):
                features = conform(cells[list(schema.columns)], schema, layout.separator)
                yield cells[ID], classes.slice(first, cells.height), features
                first += cells.height


def are_forgotten(store: Store, table: Table) -> np.ndarray:
    """For rows with their roles: by an id, a group or, lacking ids, their cells and label."""
    forgotten = np.zeros(table.cells.height, bool)
    with store.opened(writing=False) as snapshot:
        finder = Finder(rows := snapshot.rows(), snapshot.contents, store.history(snapshot))
        if not finder.history.forgotten:
            return forgotten
        layout = snapshot.contents.layout
        table = table if layout.migrated else with_settled_keys(table)
        table = table if layout.has_ids else replace(table, id=None, ids=None)
        table, _ = renamed(snapshot, rows, table, layout)
        asked = identified_under(rows.header, table, layout)
        keys = finder.row_keys(asked, table) + finder.row_group_keys(asked)
        forgotten[[place for place, _ in finder.forgotten(keys)]] = True
    return forgotten
