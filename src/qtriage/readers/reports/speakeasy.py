"""The Speakeasy emulator's report, or its bare list of entry points.

Version 2 keeps one list of events for each entry point, and version 1 a list for each kind.
"""

from typing import Any

import msgspec

from qtriage.readers.reports.behaviour import Behaviour
from qtriage.readers.reports.loose import Sections, at, has_any, section

_KINDS = ("api", "file_", "directory_", "reg_", "net_", "process_")
_SAMPLE = "the sample's own process"


class Event(msgspec.Struct, gc=False):
    event: str | None = None
    api_name: str | None = None
    path: str | None = None
    query: str | None = None
    server: str | None = None
    proto: str | None = None
    cmdline: str | None = None
    command_line: str | None = None
    pid: int | str | None = None
    pos: Any = None
    """Its `pid` is the process that acted."""


class Network(msgspec.Struct):
    dns: list[Event] | None = None
    traffic: list[Event] | None = None


class EntryPoint(msgspec.Struct):
    events: list[Event] | None = None
    apis: list[Event] | None = None
    file_access: list[Event] | None = None
    registry_access: list[Event] | None = None
    process_events: list[Event] | None = None
    network_events: Network | None = None


SECTIONS = {"entry_points": list[EntryPoint] | None, "sha256": msgspec.Raw}


def recognises(keys: set[str]) -> bool:
    return "entry_points" in keys


def behaviour(report: Sections, verdicts: bool) -> Behaviour:
    entries = section(report, "entry_points", list[EntryPoint])
    by_kind: dict[str, list[Event]] = {}
    for entry in entries:
        for kind, event in _events(entry):
            by_kind.setdefault(kind, []).append(event)
    is_known = any(kind.startswith(_KINDS) for kind in by_kind)

    def events(*kinds: str) -> list[Event]:
        return [event for kind in by_kind if kind.startswith(kinds) for event in by_kind[kind]]

    def paths(*kinds: str) -> list[str]:
        return [event.path for event in events(*kinds) if event.path]

    dns, traffic = events("net_dns"), events("net_traffic", "net_http")
    started = events("process_create")
    commands = (event.command_line or event.cmdline or event.path for event in started)
    written_keys = paths("reg_write", "reg_create", "reg_set")
    return Behaviour(
        "speakeasy",
        section(report, "sha256", str) or None,
        understood=is_known if by_kind else any(map(has_any, entries)),
        calls=[event.api_name for event in events("api") if event.api_name],
        files_opened=paths("file_"),
        files_read=paths("file_read"),
        files_written=paths("file_write", "file_create"),
        files_deleted=paths("file_delete", "directory_delete"),
        keys_touched=len(set(paths("reg_"))),
        keys_read=len(set(paths("reg_read", "reg_open", "reg_list"))),
        keys_written=len(set(written_keys)),
        keys_deleted=len(set(paths("reg_delete"))),
        written_keys=written_keys,
        parents=_parents(started),
        commands=list(filter(None, commands)),
        hosts=len({event.server for event in traffic if event.server}),
        domains=len({event.query for event in dns if event.query}),
        dns_requests=len(dns),
        http_requests=sum(
            event.event == "net_http" or "http" in (event.proto or "") for event in traffic
        ),
        connections=len(traffic),
    )


def _events(entry: EntryPoint) -> list[tuple[str, Event]]:
    """Each event with its kind, as version 2 names it."""
    network = entry.network_events or Network()
    by_prefix = {
        "": entry.events,
        "api": entry.apis,
        "file_": entry.file_access,
        "reg_": entry.registry_access,
        "process_": entry.process_events,
        "net_dns": network.dns,
        "net_traffic": network.traffic,
    }
    return [
        (prefix + (event.event or ""), event)
        for prefix, events in by_prefix.items()
        for event in events or ()
    ]


def _parents(started: list[Event]) -> dict[str, str | None]:
    parents: dict[str, str | None] = {_SAMPLE: None}
    for place, event in enumerate(started):
        actor = str(at(event.pos, "pid"))
        parents[str(event.pid or f"child {place}")] = actor if actor in parents else _SAMPLE
    return parents
