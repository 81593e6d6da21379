"""The Open Cybersecurity Schema Framework: a Detection Finding, with the date/time profile."""

from pathlib import PurePosixPath
from typing import Any

from qtriage import __version__
from qtriage.pipeline.siem.findings import End, Finding

VERSION = "1.5.0"
_FINDINGS, _DETECTION_FINDING, _CREATE = 2, 2004, 1
_NEW, _MACHINE_LEARNING, _SHA256, _UNKNOWN = 1, 4, 3, 0
_INFORMATIONAL, _LOW, _MEDIUM = 1, 2, 3


def document(finding: Finding) -> dict[str, Any]:
    return {
        "category_uid": _FINDINGS,
        "class_uid": _DETECTION_FINDING,
        "class_name": "Detection Finding",
        "activity_id": _CREATE,
        "type_uid": 100 * _DETECTION_FINDING + _CREATE,
        "time": int(finding.time.timestamp() * 1000),
        "time_dt": finding.iso_time,
        "message": finding.message,
        "is_alert": finding.is_alert,
        "severity_id": _severity(finding),
        "status_id": _NEW,
        "confidence_score": _percent(finding.confidence),
        "risk_score": _percent(finding.score),
        "metadata": {
            "version": VERSION,
            "profiles": ["datetime"],
            "product": {"name": "qtriage", "vendor_name": "qtriage", "version": __version__},
        },
        "finding_info": {
            "uid": finding.uid,
            "title": finding.prediction or "No verdict",
            "desc": finding.explanation or finding.note,
            "analytic": {"type_id": _MACHINE_LEARNING, "name": "qtriage", "uid": finding.model},
        },
        "evidences": [_connection(finding), _file(finding)],
        "unmapped": finding.own_fields,
    }


def _severity(finding: Finding) -> int:
    """A model knows how likely a threat is, and not how grave."""
    if finding.prediction is None:
        return _UNKNOWN
    if finding.needs_review:
        return _LOW
    return _MEDIUM if finding.is_alert else _INFORMATIONAL


def _percent(share: float | None) -> int | None:
    return None if share is None else round(100 * share)


def _connection(finding: Finding) -> dict[str, Any] | None:
    if not (finding.source and finding.destination):
        return None
    server = {"domain": finding.name, "svc_name": finding.service}
    return {
        "src_endpoint": _endpoint(finding.source),
        "dst_endpoint": _endpoint(finding.destination) | server,
        "connection_info": {
            "uid": finding.id,
            "direction_id": _UNKNOWN,
            "protocol_name": finding.protocol,
        },
    }


def _endpoint(end: End) -> dict[str, Any]:
    return {"ip": end.ip, "name": None if end.ip else end.address, "port": end.port}


def _file(finding: Finding) -> dict[str, Any] | None:
    if not (name := finding.file or finding.sha256):
        return None
    hashes = [{"algorithm_id": _SHA256, "value": finding.sha256}] if finding.sha256 else None
    return {"file": {"name": PurePosixPath(name).name, "type_id": _UNKNOWN, "hashes": hashes}}
