"""Elastic Common Schema: an alert for a threat, and a plain event for a benign row."""

from typing import Any

from qtriage import __version__
from qtriage.pipeline.siem.findings import End, Finding

VERSION = "9.4.0"


def document(finding: Finding) -> dict[str, Any]:
    is_file = finding.file or finding.sha256
    kind = "alert" if finding.is_alert else "event"
    categories = ["network"] if finding.source else []
    if finding.is_alert:
        categories.append("malware" if is_file else "intrusion_detection")
    return {
        "@timestamp": finding.iso_time,
        "ecs": {"version": VERSION},
        "message": finding.message,
        "event": {
            "id": finding.uid,
            "kind": kind if finding.prediction else "pipeline_error",
            "category": categories,
            "type": ["info"],
            "module": "qtriage",
            "dataset": "qtriage.verdict",
            "risk_score": None if finding.score is None else round(100 * finding.score, 4),
            "reason": finding.explanation,
        },
        "error": {"message": None if finding.prediction else finding.note},
        "observer": {"product": "qtriage", "version": __version__},
        "rule": {"name": finding.prediction, "ruleset": "qtriage", "version": finding.model},
        "source": _end(finding.source),
        "destination": _end(finding.destination) | {"domain": finding.name},
        "network": {
            "transport": finding.protocol,
            "protocol": finding.service and finding.service.lower(),
        },
        "file": {"path": finding.file, "hash": {"sha256": finding.sha256}},
        "qtriage": finding.own_fields | {"model": finding.model},
    }


def _end(end: End | None) -> dict[str, Any]:
    return end._asdict() if end else {}
