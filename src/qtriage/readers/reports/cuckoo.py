"""Cuckoo 2 and its descendant CAPE, which differ mostly in their summaries' names."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import msgspec

from qtriage.readers.reports.behaviour import Behaviour
from qtriage.readers.reports.loose import (
    Items,
    Sections,
    at,
    has_any,
    hashes_in,
    number,
    objects,
    section,
    text,
)

Paths = list[str | None] | None
Pairs = list[list[str | None]] | None
"""Each file's old path and its new one."""
SEVERE = 3
MOST_REPEATS = 1_000_000
"""In one report's call list, since a few bytes can claim any number. All are counted."""


class Call(msgspec.Struct, gc=False):
    api: str | None = None
    repeated: int | None = None
    """CAPE folds a run of equal calls into its first, with the number of the others."""


class Process(msgspec.Struct):
    calls: list[Call] | None = None
    process_id: float | str | None = None
    parent_id: float | str | None = None
    pid: float | str | None = None
    ppid: float | str | None = None
    track: bool | None = None
    """False for the system processes that Cuckoo watches in every analysis."""
    children: "list[Process] | None" = None


class Summary(msgspec.Struct):
    files: Paths = None
    read_files: Paths = None
    write_files: Paths = None
    delete_files: Paths = None
    keys: Paths = None
    read_keys: Paths = None
    write_keys: Paths = None
    delete_keys: Paths = None
    executed_commands: Paths = None
    api_calls: Paths = None
    resolved_apis: Paths = None
    file_opened: Paths = None
    file_read: Paths = None
    file_created: Paths = None
    file_recreated: Paths = None
    file_written: Paths = None
    file_deleted: Paths = None
    file_moved: Pairs = None
    file_copied: Pairs = None
    directory_removed: Paths = None
    regkey_opened: Paths = None
    regkey_read: Paths = None
    regkey_written: Paths = None
    regkey_deleted: Paths = None
    command_line: Paths = None


class Activity(msgspec.Struct):
    processes: list[Process] | None = None
    processtree: list[Process] | None = None
    summary: Summary | None = None
    apistats: dict[str, dict[str, int]] | None = None
    """How often each process made each call."""


class Network(msgspec.Struct):
    hosts: Items = None
    domains: Items = None
    dns: Items = None
    http: Items = None
    tcp: Items = None
    udp: Items = None


class Signature(msgspec.Struct):
    severity: float | None = None
    ttp: Any = None
    ttps: Any = None


_SMALL_SECTIONS = "info target network CAPE malscore signatures ttps detections virustotal".split()
SECTIONS = {"behavior": Activity | None, **dict.fromkeys(_SMALL_SECTIONS, msgspec.Raw)}


def recognises(keys: set[str]) -> bool:
    return "behavior" in keys or {"info", "target"} <= keys


def behaviour(report: Sections, verdicts: bool) -> Behaviour:
    activity, network = section(report, "behavior", Activity), section(report, "network", Network)
    summary = activity.summary or Summary()
    has_processes = activity.processes is not None or activity.processtree or activity.apistats
    info, target = section(report, "info", dict), section(report, "target", dict)
    is_cape = "CAPE" in report or "malscore" in report or "CAPE" in str(info.get("version"))
    calls, unlisted_calls = _unfolded(_calls(activity, summary))
    read_keys = _joined(summary.read_keys, summary.regkey_read)
    written_keys = _joined(summary.write_keys, summary.regkey_written)
    deleted_keys = _joined(summary.delete_keys, summary.regkey_deleted)
    opened_keys = _joined(summary.keys, summary.regkey_opened)
    # Cuckoo lists apart what CAPE counts as reads, writes and deletes.
    moved_from, moved_to = _ends(summary.file_moved)
    copied_from, copied_to = _ends(summary.file_copied)
    made = _joined(summary.file_created, summary.file_recreated, moved_to, copied_to)
    removed = _joined(summary.directory_removed, moved_from)
    return Behaviour(
        "cape" if is_cape or summary.resolved_apis is not None else "cuckoo",
        text(at(target, "file", "sha256")),
        hashes=hashes_in(at(target, "file")),
        understood=bool(has_processes or has_any(summary) or has_any(network)),
        calls=calls,
        unlisted_calls=unlisted_calls,
        files_opened=_joined(summary.files, summary.file_opened),
        files_read=_joined(summary.read_files, summary.file_read, copied_from),
        files_written=_joined(summary.write_files, summary.file_written, made),
        files_deleted=_joined(summary.delete_files, summary.file_deleted, removed),
        keys_touched=len({*opened_keys, *read_keys, *written_keys, *deleted_keys}),
        keys_read=len(read_keys),
        keys_written=len(written_keys),
        keys_deleted=len(deleted_keys),
        written_keys=written_keys,
        parents=_parents(activity),
        commands=_joined(summary.executed_commands, summary.command_line),
        hosts=len(network.hosts or ()),
        domains=len(network.domains or ()),
        dns_requests=len(network.dns or ()),
        http_requests=len(network.http or ()),
        connections=len(network.tcp or ()) + len(network.udp or ()),
        verdicts=_verdicts(report, info, target) if verdicts else {},
    )


def _joined(*lists: Sequence[str | None] | None) -> list[str]:
    return [path for paths in lists for path in paths or () if path]


def _ends(pairs: Pairs) -> tuple[list[str], list[str]]:
    pairs = pairs or []
    return _joined(*(pair[:1] for pair in pairs)), _joined(*(pair[1:2] for pair in pairs))


def _calls(activity: Activity, summary: Summary) -> list[Call]:
    """The trace or, in a report that was saved without it, the calls that the summaries name."""
    traced = [call for process in activity.processes or () for call in process.calls or ()]
    if traced:
        return traced
    counted = [
        Call(name, times - 1)
        for process in (activity.apistats or {}).values()
        for name, times in process.items()
    ]
    return counted or list(map(Call, _joined(summary.api_calls, summary.resolved_apis)))


def _unfolded(calls: list[Call]) -> tuple[list[str], Counter[str]]:
    """Each call as often as it was made, and the repeats that there was no room for."""
    repeats = [call.repeated for call in calls if call.repeated and call.repeated > 0]
    if not repeats:
        return [call.api for call in calls if call.api], Counter()
    room = MOST_REPEATS if sum(repeats) <= MOST_REPEATS else MOST_REPEATS // len(repeats)
    names: list[str] = []
    unlisted: Counter[str] = Counter()
    for call in calls:
        if call.api and call.repeated:
            names += [call.api] * (1 + min(max(call.repeated, 0), room))
            if call.repeated > room:
                unlisted[call.api] += call.repeated - room
        elif call.api:
            names.append(call.api)
    return names, unlisted


def _parents(activity: Activity) -> dict[Any, Any]:
    """A lite report has the tree alone, and an entry in the tree may not name its parent."""
    parents: dict[Any, Any] = {}
    waiting: list[tuple[Process, Any]] = [
        (root, None) for root in (*(activity.processes or ()), *(activity.processtree or ()))
    ]
    while waiting:
        process, above = waiting.pop()
        pid = process.process_id or process.pid
        if process.track is not False:
            parents[pid] = process.parent_id or process.ppid or above or parents.get(pid, 0)
        waiting += [(child, pid) for child in process.children or ()]
    return parents


def _techniques(value: Any) -> set[str]:
    """One id, a list of them, or Cuckoo's descriptions by id."""
    names = value if isinstance(value, list | dict) else [value]
    return {name for name in names if isinstance(name, str)}


def _verdicts(report: Sections, info: Any, target: Any) -> dict[str, float | None]:
    signatures = section(report, "signatures", list[Signature])
    named = ("malscore", "ttps", "detections", "virustotal")
    rest = {name: msgspec.json.decode(report[name]) for name in named if name in report}
    mentions = [entry.get(key) for entry in objects(rest, "ttps") for key in ("ttp", "ttps")]
    mentions += [ids for signature in signatures for ids in (signature.ttp, signature.ttps)]
    if isinstance(rest.get("ttps"), dict):
        mentions.append(rest["ttps"])
    hits = [at(target, "file", scanner) for scanner in ("yara", "cape_yara", "clamav")]
    antivirus = at(target, "file", "virustotal", "positives") or at(rest, "virustotal", "positives")
    return {
        "score": number(rest.get("malscore", info.get("score"))),
        "signatures": len(signatures),
        "severe_signatures": sum((signature.severity or 0) >= SEVERE for signature in signatures),
        "techniques": len(set[str]().union(*map(_techniques, mentions))),
        "detections": sum(len(found) for found in hits if isinstance(found, list))
        + bool(rest.get("detections")),
        "reputation": number(antivirus),
    }
