"""`--labels`: one label a line in row order, or a table of ids and labels."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

import polars as pl

from qtriage.errors import DataError
from qtriage.readers.names import find_column, header_names, is_label_column
from qtriage.readers.options import ReadOptions
from qtriage.readers.side.content import read_rows
from qtriage.readers.side.keys import SideIndex, hash_columns
from qtriage.readers.side.worksheet import answered, is_worksheet
from qtriage.readers.table import Table


def with_labels(
    tables: Iterator[Table], path: Path, options: ReadOptions, alone: bool = True
) -> Iterator[Table]:
    """`alone` says that the data is one file."""
    rows = read_rows(path)
    if is_worksheet(header := next(filter(any, rows), [])):
        return answered(tables, path, header, rows, options, alone)
    if max(map(len, rows)) > 1:
        return _by_id(tables, path, [row for row in rows if any(row)], options)
    labels = ["".join(row) or None for row in rows]
    has_header = labels[0] and (is_label_column(labels[0]) or labels[0] == options.target)
    return _by_line(tables, path, pl.Series(labels[bool(has_header) :], dtype=pl.String), options)


def _by_line(
    tables: Iterator[Table], path: Path, labels: pl.Series, options: ReadOptions
) -> Iterator[Table]:
    rows = 0
    for table in tables:
        start, rows = rows, rows + table.cells.height
        if rows <= labels.len():
            yield labelled(table, labels[start:rows], options)
    if rows != labels.len():
        raise DataError(f"{path}: has {labels.len():,} labels for {rows:,} rows of data")


def _by_id(
    tables: Iterator[Table], path: Path, rows: list[list[str]], options: ReadOptions
) -> Iterator[Table]:
    columns = [list(column) for column in zip_longest(*rows, fillvalue="")]
    header = header_names(column[0] for column in columns)
    # The header stays in, as an id that no row has, because two columns may well lack one.
    side = pl.DataFrame(dict(zip(header, columns, strict=True)))
    label = _label_column(path, header, options.target)
    index, matched, total = None, 0, 0
    for table in tables:
        if index is None:
            own, key = _keys(path, table, [name for name in header if name != label], options)
            index = SideIndex(side, key, [label], str(path))
        found = index.positions(table.cells, own)
        matched, total = matched + found.count(), total + found.len()
        yield (table := labelled(table, side[label].gather(found).replace("", None), options))
    if total and not matched:
        raise DataError(f"{path}: none of its ids is in the data's column {own!r}")
    if matched < total:
        yield table.closing(f"{path}: has no label for {total - matched:,} of {total:,} rows.")


def _label_column(path: Path, header: list[str], target: str | None) -> str:
    named = [name for name in header if is_label_column(name)]
    asked = find_column(header, target) or find_column(header, "label")
    if label := asked or (named[0] if len(named) == 1 else None):
        return label
    if len(header) == 2:
        return header[1]
    raise DataError(f"{path}: name its label column with --target, one of {', '.join(header)}")


def _keys(path: Path, table: Table, header: list[str], options: ReadOptions) -> tuple[str, str]:
    """The data's id column and the side file's."""
    columns = table.cells.columns
    for wanted in (options.on, options.id, table.id, *header):
        if (own := find_column(columns, wanted)) and (key := find_column(header, wanted)):
            return own, key
    hashed = next(iter(hash_columns(columns)), None)
    if own := find_column(columns, options.on or options.id or table.id or hashed):
        return own, header[0]
    raise DataError(f"{path}: gives labels by id, but the data has no id. Name one with --id")


def labelled(
    table: Table, labels: pl.Series, options: ReadOptions, source: str | None = "labels file"
) -> Table:
    """With these labels in the target column. A note names the `source` that replaces others."""
    wanted = options.target or "label"
    name = find_column(table.cells.columns, wanted) or wanted
    notes = table.notes
    if source and name in table.cells.columns:
        notes += (f"The {source} replaces the data's own {name!r}.",)
    cells = table.cells.with_columns(labels.alias(name))
    label_columns = tuple(dict.fromkeys((name, *table.label_columns)))
    return replace(table, cells=cells, target=name, label_columns=label_columns, notes=notes)
