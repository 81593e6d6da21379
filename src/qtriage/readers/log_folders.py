"""A sensor's folder, in which the logs of connections lie among all its others."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from qtriage.errors import DataError
from qtriage.readers import json_lines, suricata, zeek
from qtriage.readers.names import some_names
from qtriage.readers.options import ReadOptions
from qtriage.readers.source import Source
from qtriage.readers.table import Table

FILES_TO_FIND_A_LOG = 20
_USUAL_NAME = re.compile(r"(.*[.-])?conn[._]|eve[.-]")
_ZEEK_PATH = re.compile(rb"^#path\s+(\S+)", re.MULTILINE)


@dataclass
class LogFolder:
    """What a first pass over the files found."""

    passed_over: dict[str, None] = field(default_factory=dict)
    """The files that hold no connections, in order."""

    def connection_logs(self, sources: Iterable[Source]) -> Iterator[Source]:
        return (source for source in sources if source.name not in self.passed_over)

    def completed(self, tables: Iterable[Table]) -> Iterator[Table]:
        for table in tables:
            yield table
        if self.passed_over:
            yield table.closing(
                f"The rows are connections, so none come from {self.other_files()}."
            )

    def other_files(self) -> str:
        return some_names(list(dict.fromkeys(map(_file_name, self.passed_over))))


def survey(sources: Iterable[Source], options: ReadOptions) -> LogFolder | None:
    """None unless these are a sensor's files."""
    if options.format not in (None, "zeek", "suricata"):
        return None
    folder = LogFolder()
    connection_logs: dict[str, bytes | None] = {}
    is_sensors = has_times = False
    for place, source in enumerate(sources):
        if place >= FILES_TO_FIND_A_LOG and not (is_sensors or has_times):
            return None
        try:
            is_eve = suricata.recognises(source, options)
            is_log = is_eve or zeek.is_log(source)
            has_rows = suricata.has_flows(source) if is_eve else _has_connections(source)
            # Zeek's housekeeping logs come first by name, and in JSON only `ts` marks them.
            has_times |= any("ts" in keys for keys in json_lines.first_keys(source))
            is_sensors |= is_log and (source.in_folder or has_rows)
            path = None if is_eve else _ZEEK_PATH.search(source.head()[:4096])
        except DataError:
            # A damaged log of connections is refused when it is read.
            has_rows, path = _has_usual_name(source), None
        if has_rows:
            connection_logs[source.name] = path[1] if path else None
        else:
            folder.passed_over[source.name] = None
    if not is_sensors:
        return None
    if not connection_logs:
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
