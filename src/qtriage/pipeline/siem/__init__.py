"""Verdicts in the schemas that SIEMs take: one JSON document a line."""

from collections.abc import Callable, Iterable
from typing import Any

import msgspec

from qtriage.escaping import escaped_json
from qtriage.pipeline.siem import ecs, ocsf
from qtriage.pipeline.siem.findings import Finding

SCHEMAS: dict[str, Callable[[Finding], dict[str, Any]]] = {
    "ecs": ecs.document,
    "ocsf": ocsf.document,
}


def documents(schema: str, findings: Iterable[Finding]) -> str:
    pruned = [_without_blanks(SCHEMAS[schema](finding)) for finding in findings]
    return escaped_json(msgspec.json.Encoder().encode_lines(pruned).decode())


def _without_blanks(value: Any) -> Any:
    """Both schemas leave out what is not known, and OCSF has no null."""
    if isinstance(value, dict):
        fields = {name: _without_blanks(each) for name, each in value.items() if each is not None}
        return {name: each for name, each in fields.items() if each is not None} or None
    if isinstance(value, list):
        return [each for each in map(_without_blanks, value) if each is not None] or None
    return value
