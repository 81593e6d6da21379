"""Files as the rows and ids that a sharded model is to forget or add."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from qtriage.data.roles import ColumnChoice, assign_roles, find_id, find_target, shaping_options
from qtriage.errors import DataError, SettingsError
from qtriage.forgetting.changes import Request
from qtriage.forgetting.store import Store
from qtriage.readers import Paths, ReadOptions, Table, read_table
from qtriage.readers.side.content import read_lines


def request_in(
    store: Store, ids: Path | None, rows: Path | None, groups: list[str], reading: ReadOptions
) -> Request:
    if not (ids or rows or groups):
        raise SettingsError("Name the rows to forget, with --ids, --rows or --group.")
    table = read_like(store, rows, reading) if rows else None
    if table and table.left_out:
        raise DataError(f"Every row to forget must be readable and labelled. {table.notes[-1]}")
    listed = pl.Series(read_lines(ids), dtype=pl.String) if ids else None
    return Request(listed, table, pl.Series(groups) if groups else None)


def read_like(store: Store, paths: Paths, reading: ReadOptions) -> Table:
    """Labelled rows, with the label and the id in the columns where training had them."""
    layout = store.layout()
    origin = layout.origin
    if option := min(set(layout.options) - set(shaping_options(reading)), default=None):
        raise SettingsError(f"The model's rows were read with --{option}. Give it here too.")
    if reading.target is None and reading.changes_labels:
        reading = replace(reading, target=origin.target)
    table = read_table(paths, reading)
    origin.check_sensor(table)
    target = find_target(table, reading.target, origin.target)
    id_ = find_id(table, reading.id, origin.id)
    if target is None:
        raise DataError("These rows have no label column. Name it with --target.")
    reading = replace(reading, target=target, id=id_)
    rows = assign_roles(table, reading, ColumnChoice(), store.classes()).labelled()
    if not rows.cells.height:
        raise DataError(f"No row has a label in the column {target!r}.")
    return rows if layout.has_ids or reading.id else replace(rows, id=None, ids=None)
