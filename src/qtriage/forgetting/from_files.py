"""Files as the rows, ids and labels that a sharded model is to forget or add."""

from collections.abc import Callable
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

import polars as pl

from qtriage.data.roles import ColumnChoice, assign_roles, find_id, find_target, shaping_options
from qtriage.errors import DataError, SettingsError
from qtriage.escaping import unescaped_cells
from qtriage.forgetting.erasing import Request
from qtriage.forgetting.id_lists import read_id_lists
from qtriage.forgetting.layout import with_settled_keys
from qtriage.forgetting.store import Store
from qtriage.forgetting.updating import Corrections
from qtriage.readers import Paths, ReadOptions, Table, read_table
from qtriage.readers.names import find_column, header_names, is_label_column
from qtriage.readers.side.content import read_rows
from qtriage.readers.side.worksheet import STANDS_FOR, names_places
from qtriage.schema.identifiers import is_named_id
from qtriage.schema.labels import clean_labels


def request_in(
    store: Store, ids: list[Path], rows: list[Path], groups: list[str], reading: ReadOptions
) -> Request:
    if not (ids or rows or groups):
        raise SettingsError("Name the rows to forget, with --ids, --rows or --group.")
    table = read_like(store, rows, reading) if rows else None
    if table and table.left_out:
        raise DataError(f"Every row to forget must be readable and labelled. {table.notes[-1]}")
    return Request(read_id_lists(ids, reading.id), table, [pl.Series(groups, dtype=pl.String)])


def corrections_in(store: Store, reading: ReadOptions) -> Corrections:
    """A table of ids and labels. Other columns, and rows without a label, are passed over."""
    assert reading.labels is not None
    origin, path = store.layout().origin, Path(reading.labels)
    rows = [row for row in read_rows(path) if any(row)]
    columns = [pl.Series(cells, dtype=pl.String) for cells in zip_longest(*rows, fillvalue="")]
    header = header_names(cells[0] for cells in columns)
    is_placed = names_places(header)
    if is_placed and STANDS_FOR in header:
        raise DataError(
            f"{path} answers rows of another file, whose ids may only count them. Give that file "
            "too: add MODEL DATA --labels."
        )
    label = _first(header, reading.target, ["label", origin.target], is_label_column)
    id_ = _first([name for name in header if name != label], reading.id, [origin.id], is_named_id)
    counts_rows = id_ is None and find_column(header, "row") is not None
    if len(header) == 2 and not (reading.id or reading.target or counts_rows):
        is_reversed = label == header[0] or id_ == header[1]
        ids, labels = reversed(columns) if is_reversed else columns
        if label or id_:
            ids, labels, id_ = ids[1:], labels[1:], ids[0]
    elif label and id_:
        ids, labels = (columns[header.index(name)][1:] for name in (id_, label))
    elif counts_rows:
        raise DataError(
            f"{path} needs a column of ids, and only counts the rows of a file. For a model "
            "without ids, give it to `train DATA --labels`."
        )
    else:
        raise DataError(
            f"{path} needs a column of ids and one of labels. Name them with --id and --target."
        )
    labels = unescaped_cells(labels)
    if reading.label_map and not origin.label_map:
        raise SettingsError("--label-map has no effect here: write the classes' own names.")
    labels = labels.set(clean_labels(labels, store.classes())[0].is_null(), None)
    if not labels.count():
        raise DataError(f"No row of {path} has a label.")
    return Corrections(unescaped_cells(ids), labels, id_, one_row_each=is_placed)


def _first(
    header: list[str], asked: str | None, known: list[str | None], fits: Callable[[str], bool]
) -> str | None:
    if asked:
        return find_column(header, asked)
    found = [find_column(header, name) for name in known] + list(filter(fits, header))
    return next(filter(None, found), None)


def read_to_check(store: Store, path: Path, reading: ReadOptions) -> Table:
    """As `evaluate` would: with the labels renamed as they were in training."""
    label_map = reading.label_map or store.layout().origin.label_map or None
    return _labelled(store, path, replace(reading, label_map=label_map))


def read_like(store: Store, paths: Paths, reading: ReadOptions) -> Table:
    """Rows to store, which must be read as the stored ones were."""
    layout = store.layout()
    if option := min(set(layout.options) - set(shaping_options(reading)), default=None):
        raise SettingsError(f"The model's rows were read with --{option}. Give it here too.")
    rows = _labelled(store, paths, reading)
    rows = rows if layout.migrated else with_settled_keys(rows)
    return rows if layout.has_ids or reading.id else replace(rows, id=None, ids=None)


def _labelled(store: Store, paths: Paths, reading: ReadOptions) -> Table:
    """Labelled rows, with the label and the id in the columns where training had them."""
    origin = store.layout().origin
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
    return rows
