"""`--label-map`: merge classes under a new name, or drop them with an empty one."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import polars as pl

from qtriage.errors import DataError
from qtriage.readers.names import find_column, is_label_column
from qtriage.readers.side.content import read_rows
from qtriage.readers.table import Table

_HEADERS = ("old", "from", "original", "source")


def with_label_map(
    tables: Iterator[Table], given: str | Path | Mapping[str, str | None], target: str | None
) -> Iterator[Table]:
    if isinstance(given, Mapping):
        new_names = {
            str(old).strip().lower(): None if new in (None, "") else str(new)
            for old, new in given.items()
        }
    else:
        new_names = _read_map(Path(given))
    seen: set[str] = set()
    for table in tables:
        columns = table.cells.columns
        usual = next(filter(is_label_column, columns), None)
        if name := find_column(columns, target) or find_column(columns, table.target or usual):
            old = table.cells[name].cast(pl.String)
            key = old.str.strip_chars().str.to_lowercase()
            seen.update(key.drop_nulls().unique())
            new = key.replace_strict(new_names, default=old, return_dtype=pl.String)
            table = replace(table, cells=table.cells.with_columns(new), label_map=new_names)
        yield table
    unused = [name for name in new_names if name not in seen]
    if seen and unused and not isinstance(given, Mapping):
        yield table.closing(f"{given}: no row has the label {', '.join(map(repr, unused))}.")


def _read_map(path: Path) -> dict[str, str | None]:
    rows = [row for row in read_rows(path) if any(row)]
    if rows[0][0].lower() in _HEADERS or is_label_column(rows[0][0]):
        rows = rows[1:]
    new_names: dict[str, str | None] = {}
    for row in rows:
        if len(row) < 2 or any(row[2:]):
            raise DataError(f"{path}: {','.join(row)!r} is not an old label and a new one")
        if new_names.setdefault(row[0].lower(), row[1] or None) != (row[1] or None):
            raise DataError(f"{path}: gives {row[0]!r} two new names")
    return new_names
