"""`--meta`: columns joined for splits and output, never as features."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from qtriage.errors import DataError
from qtriage.readers.names import find_column, name_key
from qtriage.readers.options import ReadOptions
from qtriage.readers.side.content import read_frame
from qtriage.readers.side.keys import SideIndex, hash_columns
from qtriage.readers.table import Table


def with_meta(tables: Iterator[Table], path: Path, options: ReadOptions) -> Iterator[Table]:
    meta, key, matched, total = read_frame(path), None, 0, 0
    for table in tables:
        on = options.on or options.id or table.id
        own = find_column(table.cells.columns, on) or ("file" if table.id == "file" else None)
        if key is None:
            key = find_column(meta.columns, on)
            if key is None and on == table.id == "file":
                key = next(iter(hash_columns(meta.columns)), None)
            if key is None or own is None:
                lacking = f"{'the data' if key else 'it'} has no column {on!r}. " if on else ""
                raise DataError(f"{path}: {lacking}Name a column that both have with --on")
            index = SideIndex(meta, key, meta.columns, str(path))
        found = index.positions(table.cells, own or key)
        matched, total = matched + found.count(), total + found.len()
        taken = set(map(name_key, table.cells.columns))
        added = [meta[name].gather(found) for name in meta.columns if name_key(name) not in taken]
        carried = (*table.carried, *(column.name for column in added))
        yield (table := replace(table, cells=table.cells.hstack(added), carried=carried))
    if total and not matched:
        raise DataError(f"{path}: none of its values of {key!r} is in the data")
    if matched < total:
        yield table.closing(f"{path}: has no row for {total - matched:,} of {total:,} rows.")
