"""Zeek's connections, from conn.log or from a log that mixes them with other records."""

import re
from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from qtriage.errors import DataError
from qtriage.readers import json_lines
from qtriage.readers.host_names import NAME, HostNames
from qtriage.readers.options import ReadOptions
from qtriage.readers.protocol import Format
from qtriage.readers.source import Source
from qtriage.readers.table import Table
from qtriage.readers.zeek import conn, naming, records, tsv
from qtriage.readers.zeek.conn import FIELDS

__all__ = ["FIELDS", "FORMAT", "conn", "is_log", "naming", "starts_with_connections"]

_ORIGIN = re.compile(rb'"(id[._])?orig_h"\s*:', re.IGNORECASE)
_CONN_STATE = re.compile(rb"\bconn_state\b", re.IGNORECASE)


def recognises(source: Source, options: ReadOptions) -> bool:
    """Another of Zeek's logs in JSON, alone, is a table like any other but to a model of conn."""
    if not is_log(source):
        return False
    if not records.is_json(source):
        return True
    if conn.is_wanted_as_it_is(options):
        return False
    return starts_with_connections(source) or "conn_state" in options.features


def is_log(source: Source) -> bool:
    head = source.head()
    if tsv.has_header(head) or tsv.starts_with_a_connection(head):
        return True
    # A record that wraps Zeek's has none of these keys at its top.
    is_bare = any(
        keys & {"ts", "uid", "_path"} or conn.has_connections(keys)
        for keys in json_lines.first_keys(source)
    )
    return is_bare and _ORIGIN.search(head) is not None


def starts_with_connections(source: Source) -> bool:
    head = source.head()
    return tsv.starts_with_a_connection(head) or _CONN_STATE.search(head) is not None


def read(source: Source, options: ReadOptions) -> Iterator[Table]:
    """Other records are rows with a problem where bad rows are kept, and else are left out."""
    is_json = records.is_json(source)
    standard = pl.DataFrame(schema=dict.fromkeys(FIELDS, pl.String))
    table = Table(standard, "zeek", header=not is_json)
    yield table
    present: set[str] = set()
    others, names = 0, HostNames()
    for frame in records.frames(source, features=options.features):
        cells = pl.concat([standard, frame], how="diagonal_relaxed")
        is_other = conn.other_records(cells)
        others += int(is_other.sum())
        if others:
            names.add(naming.named_records(cells.filter(is_other)))
            connections = cells.remove(is_other)
            present.update(column.name for column in connections if column.count())
            if not options.keep_bad_rows:
                cells = connections
            # The other logs' fields are no columns of this table.
            kept = {*present, *FIELDS, "label", options.target, *options.carry}
            cells = cells.select(name for name in cells.columns if name in kept)
            if NAME not in present:
                cells = cells.with_columns(names.find(naming.connections(cells)))
        else:
            present.update(frame.columns)
        if options.keep_bad_rows and is_other.any():
            cells = conn.with_problem(cells, is_other, f"{source.name}: {conn.NO_CONNECTION}")
        table = replace(table, cells=cells)
        yield table
    awaits_connections = options.keep_bad_rows and (is_json or source.live)
    if others and not present and not awaits_connections:
        raise DataError(f"{source.name}: is a Zeek log, but not conn.log: it holds no connections")
    if others:
        yield table.closing(f"{source.name}: {others:,} records are not connections.")
    elif present and (missing := [name for name in FIELDS if name not in present]):
        # Without the file's name, a folder's rotated logs share one note.
        place = "A log in the folder" if source.in_folder else f"{source.name}:"
        yield table.closing(f"{place} has no {', '.join(missing)}; read as unset.")


FORMAT = Format("zeek", recognises, read, describe=conn.describe)
