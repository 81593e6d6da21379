"""`--names`: the names of call ids, or of numbered columns."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl

from qtriage.errors import DataError
from qtriage.readers.calls import split_calls
from qtriage.readers.names import header_names, is_call_column
from qtriage.readers.side.content import read_rows
from qtriage.readers.table import Kind, Table

_ID_LIST = r"^\s*\d+([ ,]+\d+)+\s*$"


def with_names(tables: Iterator[Table], path: Path) -> Iterator[Table]:
    names = _read_names(path)
    for table in tables:
        lists = [calls for column in table.cells if (calls := _call_ids(column)) is not None]
        if lists:
            yield _with_named_calls(table, lists, names, path)
        else:
            yield _with_named_columns(table, names, path)


def _read_names(path: Path) -> dict[str, str]:
    """Pairs of a number and a name in either order, or names alone, which count from 0."""
    rows = [row for row in read_rows(path) if any(row)]
    if not any(cell.isdigit() for row in rows for cell in row):
        return {str(at): name for at, name in enumerate(cell for row in rows for cell in row)}
    body = rows if any(cell.isdigit() for cell in rows[0]) else rows[1:]
    number_first = body[0][0].isdigit()
    names: dict[str, str] = {}
    for row in body:
        number, *words = row if number_first else [row[-1], *row[:-1]]
        name = ";".join(words).rstrip(";")  # RISS's names hold its separator.
        if not number.isdigit() or names.setdefault(number, name) != name:
            raise DataError(f"{path}: {' '.join(row)!r} is not a new number and its name")
    return names


def _call_ids(column: pl.Series) -> pl.Series | None:
    if isinstance(column.dtype, pl.List):
        return column.cast(pl.List(pl.String))
    if (
        column.dtype == pl.String
        and is_call_column(column.name)
        and column.str.contains(_ID_LIST).any()
    ):
        return split_calls(column)
    return None


def _with_named_calls(
    table: Table, lists: list[pl.Series], names: dict[str, str], path: Path
) -> Table:
    notes: list[str] = []
    for calls in lists:
        tokens = calls.explode().unique().drop_nulls().sort()
        if unknown := [token for token in tokens if token.isdigit() and token not in names]:
            notes.append(f"{path}: has no name for the call ids {', '.join(unknown[:10])}.")
    cells = table.cells.with_columns(
        calls.list.eval(pl.element().replace(names)) for calls in lists
    )
    kinds: dict[str, Kind] = {**table.kinds, **{calls.name: "calls" for calls in lists}}
    return replace(table, cells=cells, kinds=kinds, notes=(*table.notes, *notes))


def _with_named_columns(table: Table, names: dict[str, str], path: Path) -> Table:
    old = table.cells.columns
    if table.cells.height and names.keys().isdisjoint(old):
        raise DataError(f"{path}: the data has no call ids or numbered columns for it to name")
    new = header_names(names.get(name) or name for name in old)
    return table.renamed(dict(zip(old, new, strict=True)))
