"""ANY.RUN's report, bare or inside `data` or `reports`. It records no calls."""

from typing import Any

import msgspec

from qtriage.readers.reports.behaviour import Behaviour
from qtriage.readers.reports.loose import (
    Sections,
    at,
    hashes_in,
    number,
    objects,
    section,
    text,
    texts,
)

WRAPPERS = ("data", "reports")
_OBJECTS, _LISTS = (
    ("analysis", "counters", "modified", "network"),
    ("processes", "incidents", "mitre"),
)
SECTIONS = dict.fromkeys([*WRAPPERS, "status", *_OBJECTS, *_LISTS], msgspec.Raw)
MALICIOUS = 2
_FILE_COUNTERS = ("unknown", "text", "suspicious", "malicious")
"""Each file that the run wrote is counted under one of these."""
_BEHAVIOUR = """
    counters.files counters.registry counters.network counters.processes modified.files
    modified.registry network.connections network.dnsRequests network.httpRequests processes
""".split()


def recognises(keys: set[str]) -> bool:
    return "analysis" in keys and bool(keys & {"counters", "processes", "modified", "status"})


def behaviour(sections: Sections, verdicts: bool) -> Behaviour:
    report: dict[str, Any] = {
        **{n: section(sections, n, dict) for n in _OBJECTS},
        **{n: section(sections, n, list) for n in _LISTS},
    }
    processes, changes = objects(report, "processes"), objects(report, "modified", "registry")
    deleted = [change for change in changes if "delete" in str(change.get("operation")).lower()]
    written = [change for change in changes if "delete" not in str(change.get("operation")).lower()]
    connections, dns, http = (
        objects(report, "network", name) for name in ("connections", "dnsRequests", "httpRequests")
    )

    def count(group: str, name: str, listed: list[Any]) -> int:
        """The lists are cut short, or left empty, where the counters are not."""
        return max(int(number(at(report, "counters", group, name)) or 0), len(listed))

    incidents = objects(report, "incidents")
    return Behaviour(
        "anyrun",
        text(at(report, "analysis", "content", "mainObject", "hashes", "sha256")),
        hashes=hashes_in(at(report, "analysis", "content", "mainObject", "hashes")),
        understood=any(at(report, *path.split(".")) for path in _BEHAVIOUR),
        files_written=texts(objects(report, "modified", "files"), "filename"),
        files_written_count=sum(count("files", name, []) for name in _FILE_COUNTERS),
        keys_touched=count("registry", "total", changes),
        keys_read=count("registry", "read", []),
        keys_written=count("registry", "write", written),
        keys_deleted=count("registry", "delete", deleted),
        written_keys=texts(written, "key"),
        parents={str(process.get("pid")): str(process.get("ppid")) for process in processes},
        # The total also counts the processes that ran before the sample did.
        process_count=count("processes", "monitored", []),
        commands=texts([p for p in processes if not p.get("mainProcess")], "commandLine"),
        hosts=len(set(texts(connections, "ip"))),
        domains=len(set(texts(dns, "domain"))),
        dns_requests=count("network", "dns", dns),
        http_requests=count("network", "http", http),
        connections=count("network", "connections", connections),
        verdicts={
            "score": number(at(report, "analysis", "scores", "verdict", "score")),
            "signatures": len(incidents),
            "severe_signatures": sum(
                (number(i.get("threatLevel")) or 0) >= MALICIOUS for i in incidents
            ),
            "techniques": len(objects(report, "mitre")),
            "detections": count("files", "malicious", []) + count("network", "threats", []),
            "reputation": sum(
                name.lower() in ("malicious", "suspicious", "unsafe")
                for name in texts([*connections, *dns, *http], "reputation")
            ),
        },
    )
