"""Side files: labels, rules, metadata, names and a map of classes, applied to each batch."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from qtriage.errors import SettingsError
from qtriage.readers.options import ReadOptions
from qtriage.readers.side.label_map import with_label_map
from qtriage.readers.side.label_rules import with_label_rules
from qtriage.readers.side.labels import with_labels
from qtriage.readers.side.meta import with_meta
from qtriage.readers.side.names import with_names
from qtriage.readers.table import FILE, HASHES, Table


def with_side_files(
    tables: Iterator[Table], options: ReadOptions, alone: bool = True
) -> Iterator[Table]:
    """`alone` says that the data is one file."""
    if options.on and not (options.meta or options.labels):
        raise SettingsError("--on has no effect without --meta or --labels")
    if options.names:
        tables = with_names(tables, Path(options.names))
    if options.labels:
        tables = with_labels(tables, Path(options.labels), options, alone)
    if options.label_rules:
        tables = with_label_rules(tables, Path(options.label_rules), options)
    if options.meta:
        tables = with_meta(tables, Path(options.meta), options)
    if options.label_map:
        tables = with_label_map(tables, options.label_map, options.target)
    keys = [HASHES] if options.name_files else [HASHES, FILE]
    return (_without(table, keys) for table in tables)


def _without(table: Table, columns: list[str]) -> Table:
    present = set(columns).intersection(table.cells.columns)
    return replace(table, cells=table.cells.drop(present)) if present else table
