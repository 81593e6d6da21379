"""Files to the changes of a sharded model: forget and add."""

from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import polars as pl

from qtriage.errors import DataError, SettingsError
from qtriage.learners.examples import Progress
from qtriage.readers import Paths, ReadOptions, read_table
from qtriage.readers.side.content import read_lines
from qtriage.store import changes
from qtriage.store.changes import Change, Request
from qtriage.store.store import Store
from qtriage.workflows.labelled import (
    ColumnChoice,
    Rows,
    find_id,
    find_target,
    shaping_options,
    sort_columns,
)
from qtriage.workflows.scoring import check_sensor
from qtriage.workflows.train import batch_of, layout_of


@dataclass(frozen=True)
class Erasure:
    """Which rows to forget."""

    ids: Path | None = None
    rows: Path | None = None
    groups: tuple[str, ...] = ()
    duplicates: bool = False


def forget(
    store: Store,
    erasure: Erasure,
    reading: ReadOptions,
    dry_run: bool = False,
    progress: Progress | None = None,
) -> Change:
    if not (erasure.ids or erasure.rows or erasure.groups):
        raise SettingsError("Name the rows to forget, with --ids, --rows or --group.")
    rows = _read_like(store, erasure.rows, reading) if erasure.rows else None
    request = Request(
        pl.Series(read_lines(erasure.ids), dtype=pl.String) if erasure.ids else None,
        batch_of(rows) if rows else None,
        pl.Series(erasure.groups) if erasure.groups else None,
        erasure.duplicates,
    )
    if rows and rows.left_out:
        raise DataError(f"Every row to forget must be readable and labelled. {rows.notes[-1]}")
    return changes.forget(store, request, dry_run, progress)


def add(
    store: Store,
    paths: Paths,
    reading: ReadOptions,
    allow_forgotten: bool = False,
    dry_run: bool = False,
    progress: Progress | None = None,
) -> Change:
    rows = _read_like(store, paths, reading)
    change = changes.add(
        store,
        batch_of(rows),
        layout_of(rows),
        allow_forgotten=allow_forgotten,
        dry_run=dry_run,
        progress=progress,
    )
    return change._replace(notes=[*rows.notes, *change.notes])


def _read_like(store: Store, paths: Paths, reading: ReadOptions) -> Rows:
    """Labelled rows, with the label and the id in the columns where training had them."""
    layout = store.layout()
    source = layout.source
    for option in set(layout.options) - set(shaping_options(reading)):
        raise SettingsError(f"The model's rows were read with --{option}. Give it here too.")
    if reading.target is None and (reading.labels or reading.label_map):
        reading = replace(reading, target=source.target)
    table = read_table(paths, reading)
    check_sensor(source, table)
    target, id_ = (
        find_target(table, reading.target, source.target),
        find_id(table, reading.id, source.id),
    )
    if target is None:
        raise DataError("These rows have no label column. Name it with --target.")
    rows = sort_columns(table, replace(reading, target=target, id=id_), ColumnChoice()).labelled()
    if not rows.cells.height:
        raise DataError(f"No row has a label in the column {target!r}.")
    return (
        rows
        if layout.has_ids or reading.id
        else replace(rows, source=msgspec.structs.replace(rows.source, id=None))
    )
