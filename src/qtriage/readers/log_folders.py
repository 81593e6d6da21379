"""A sensor's folder, in which the logs of connections lie among all its others."""

import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

import polars as pl

from qtriage.errors import DataError
from qtriage.readers import json_lines, suricata, zeek
from qtriage.readers.host_names import NAME, HostNames
from qtriage.readers.names import some_names
from qtriage.readers.options import ReadOptions
from qtriage.readers.source import Source
from qtriage.readers.table import Table

FILES_TO_FIND_A_LOG = 20
_USUAL_NAME = re.compile(r"(.*[.-])?conn[._]|eve[.-]")
_CONNECTIONS = {"zeek": zeek.naming.connections, "suricata": suricata.connections}
_FLOW_FEATURES = {*zeek.conn.KINDS, *suricata.KINDS}
_ZEEK_PATH = re.compile(rb"^#path\s+(\S+)", re.MULTILINE)


@dataclass
class LogFolder:
    """What a first pass over the files found."""

    names: HostNames
    passed_over: dict[str, None] = field(default_factory=dict)
    """The files that hold no connections, in order."""
    notes: list[str] = field(default_factory=list)

    def connection_logs(self, sources: Iterable[Source]) -> Iterator[Source]:
        return (source for source in sources if source.name not in self.passed_over)

    def completed(self, tables: Iterable[Table]) -> Iterator[Table]:
        for table in map(self._named, tables):
            yield table
        for note in self.notes:
            yield table.closing(note)
        if self.passed_over:
            yield table.closing(
                f"The rows are connections, so none come from {self.other_files()}."
            )

    def _named(self, table: Table) -> Table:
        if not self.names or table.sensor not in _CONNECTIONS:
            return table
        names = self.names.find(_CONNECTIONS[table.sensor](table.cells))
        if NAME in table.cells.columns:
            names = names.fill_null(table.cells[NAME].cast(pl.String))
        carried = tuple(dict.fromkeys([*table.carried, NAME]))
        return replace(table, cells=table.cells.with_columns(names), carried=carried)

    def other_files(self) -> str:
        return some_names(list(dict.fromkeys(map(_file_name, self.passed_over))))


def survey(sources: Iterable[Source], options: ReadOptions, stack: ExitStack) -> LogFolder | None:
    """None unless these are a sensor's files. Its temporary files last as long as `stack`."""
    if options.format not in (None, "zeek", "suricata"):
        return None
    folder = LogFolder(stack.enter_context(closing(HostNames(keeps_all=True))))
    connection_logs: dict[str, bytes | None] = {}
    is_sensors = has_times = False
    for place, source in enumerate(sources):
        if place >= FILES_TO_FIND_A_LOG and not (is_sensors or has_times):
            return None
        is_log, has_rows, path = False, _has_usual_name(source), None
        try:
            is_eve = suricata.recognises(source, options)
            is_log = is_eve or zeek.is_log(source)
            # Zeek's housekeeping logs come first by name, and in JSON only `ts` marks them.
            has_times |= any("ts" in keys for keys in json_lines.first_keys(source))
            path = _ZEEK_PATH.search(source.head()[:4096])
            has_rows = suricata.gather(source, folder.names) if is_eve else _has_connections(source)
            if is_log and not is_eve and not has_rows:
                zeek.naming.gather(source, folder.names)
        except DataError as error:
            # A damaged log of connections is refused when its turn comes.
            if not has_rows and (is_log or ".log" in _file_name(source.name)):
                folder.notes.append(f"{error}. Any names in it may be missing.")
        is_sensors |= is_log and (source.in_folder or has_rows)
        if has_rows:
            connection_logs[source.name] = path[1] if path else None
        else:
            folder.passed_over[source.name] = None
    if not is_sensors:
        return None
    if not connection_logs:
        if options.features.keys() - _FLOW_FEATURES:
            return None  # The model is one of these other logs, read as plain tables.
        raise DataError(
            f"No connections were found among {folder.other_files()}. They are in Zeek's "
            "conn.log, and in the flow events of Suricata's eve.json."
        )
    if b"conn" in connection_logs.values():
        # Logs such as conn_long repeat some of its connections.
        repeats = (name for name, path in connection_logs.items() if path not in (None, b"conn"))
        folder.passed_over.update(dict.fromkeys(repeats))
    return folder


def _has_connections(source: Source) -> bool:
    return zeek.starts_with_connections(source) or (
        _has_usual_name(source) and bool(source.head().strip())
    )


def _has_usual_name(source: Source) -> bool:
    return _USUAL_NAME.match(_file_name(source.name)) is not None


def _file_name(name: str) -> str:
    return PurePosixPath(name).name
