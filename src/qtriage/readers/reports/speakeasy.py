"""The Speakeasy emulator's report, or its bare list of entry points. It records no processes."""

from typing import Any

import msgspec

from qtriage.readers.reports.behaviour import Behaviour
from qtriage.readers.reports.loose import Sections, objects, section, texts


class Call(msgspec.Struct, gc=False):
    api_name: str | None = None


class Access(msgspec.Struct):
    event: str | None = None
    path: str | None = None


class EntryPoint(msgspec.Struct):
    apis: list[Call] | None = None
    file_access: list[Access] | None = None
    registry_access: list[Access] | None = None
    network_events: dict[str, Any] | None = None


def recognises(keys: set[str]) -> bool:
    return "entry_points" in keys


def behaviour(report: Sections, verdicts: bool) -> Behaviour:
    entries = section(report, "entry_points", list[EntryPoint])
    files = [access for entry in entries for access in entry.file_access or ()]
    keys = [access for entry in entries for access in entry.registry_access or ()]
    dns = [query for entry in entries for query in objects(entry.network_events, "dns")]
    traffic = [event for entry in entries for event in objects(entry.network_events, "traffic")]
    written_keys = _paths(keys, "write", "create", "set")
    return Behaviour(
        "speakeasy",
        section(report, "sha256", str) or None,
        calls=[call.api_name for entry in entries for call in entry.apis or () if call.api_name],
        files_read=_paths(files, "read"),
        files_written=_paths(files, "write", "create"),
        files_deleted=_paths(files, "delete"),
        keys_read=len(set(_paths(keys, "read", "open", "list"))),
        keys_written=len(set(written_keys)),
        keys_deleted=len(set(_paths(keys, "delete"))),
        written_keys=written_keys,
        hosts=len(set(texts(traffic, "server"))),
        domains=len(set(texts(dns, "query"))),
        dns_requests=len(dns),
        http_requests=sum("http" in name for name in texts(traffic, "proto")),
        connections=len(traffic),
    )


def _paths(accesses: list[Access], *events: str) -> list[str]:
    return [one.path for one in accesses if one.path and (one.event or "").startswith(events)]
