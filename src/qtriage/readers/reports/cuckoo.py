"""Cuckoo 2 and its descendant CAPE, which differ mostly in their summaries' names."""

from typing import Any

import msgspec

from qtriage.readers.reports.behaviour import Behaviour
from qtriage.readers.reports.loose import Items, Sections, at, number, objects, section, text

Paths = list[str | None] | None
SEVERE = 3


class Call(msgspec.Struct, gc=False):
    api: str | None = None


class Process(msgspec.Struct):
    calls: list[Call] | None = None
    process_id: float | str | None = None
    parent_id: float | str | None = None
    pid: float | str | None = None
    ppid: float | str | None = None
    track: bool | None = None
    """False for the system processes that Cuckoo watches in every analysis."""


class Summary(msgspec.Struct):
    read_files: Paths = None
    write_files: Paths = None
    delete_files: Paths = None
    read_keys: Paths = None
    write_keys: Paths = None
    delete_keys: Paths = None
    executed_commands: Paths = None
    file_read: Paths = None
    file_written: Paths = None
    file_deleted: Paths = None
    regkey_read: Paths = None
    regkey_written: Paths = None
    regkey_deleted: Paths = None
    command_line: Paths = None


class Activity(msgspec.Struct):
    processes: list[Process] | None = None
    summary: Summary | None = None


class Network(msgspec.Struct):
    hosts: Items = None
    domains: Items = None
    dns: Items = None
    http: Items = None
    tcp: Items = None
    udp: Items = None


class Signature(msgspec.Struct):
    severity: float | None = None
    ttp: dict[str, msgspec.Raw] | list[str] | None = None


def recognises(keys: set[str]) -> bool:
    return "behavior" in keys or {"info", "target"} <= keys


def behaviour(report: Sections, verdicts: bool) -> Behaviour:
    activity, network = section(report, "behavior", Activity), section(report, "network", Network)
    summary = activity.summary or Summary()
    processes = activity.processes or []
    info, target = section(report, "info", dict), section(report, "target", dict)
    is_cape = "CAPE" in report or "malscore" in report or "CAPE" in str(info.get("version"))
    written_keys = _either(summary.write_keys, summary.regkey_written)
    return Behaviour(
        "cape" if is_cape else "cuckoo",
        text(at(target, "file", "sha256")),
        calls=[call.api for process in processes for call in process.calls or () if call.api],
        files_read=_either(summary.read_files, summary.file_read),
        files_written=_either(summary.write_files, summary.file_written),
        files_deleted=_either(summary.delete_files, summary.file_deleted),
        keys_read=len(_either(summary.read_keys, summary.regkey_read)),
        keys_written=len(written_keys),
        keys_deleted=len(_either(summary.delete_keys, summary.regkey_deleted)),
        written_keys=written_keys,
        parents={
            process.process_id or process.pid: process.parent_id or process.ppid or 0
            for process in processes
            if process.track is not False
        },
        commands=_either(summary.executed_commands, summary.command_line),
        hosts=len(network.hosts or ()),
        domains=len(network.domains or ()),
        dns_requests=len(network.dns or ()),
        http_requests=len(network.http or ()),
        connections=len(network.tcp or ()) + len(network.udp or ()),
        verdicts=_verdicts(report, info, target) if verdicts else {},
    )


def _either(cape: Paths, cuckoo: Paths) -> list[str]:
    return [path for path in cape or cuckoo or () if path]


def _verdicts(report: Sections, info: Any, target: Any) -> dict[str, float | None]:
    signatures = section(report, "signatures", list[Signature])
    named = ("malscore", "ttps", "detections", "virustotal")
    rest = {name: msgspec.json.decode(report[name]) for name in named if name in report}
    techniques = {name for signature in signatures for name in signature.ttp or ()}
    hits = [at(target, "file", scanner) for scanner in ("yara", "cape_yara", "clamav")]
    antivirus = at(target, "file", "virustotal", "positives") or at(rest, "virustotal", "positives")
    return {
        "score": number(rest.get("malscore", info.get("score"))),
        "signatures": len(signatures),
        "severe_signatures": sum((signature.severity or 0) >= SEVERE for signature in signatures),
        "techniques": len(techniques) + len(objects(rest, "ttps")),
        "detections": sum(len(found) for found in hits if isinstance(found, list))
        + bool(rest.get("detections")),
        "reputation": number(antivirus),
    }
