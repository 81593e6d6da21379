"""Sandbox reports, each reduced to one behaviour record."""

import re
from types import ModuleType
from typing import Any, cast

import msgspec

from qtriage.errors import DataError
from qtriage.readers import limits
from qtriage.readers.json_lines import strict_json
from qtriage.readers.reports import anyrun, cuckoo, speakeasy
from qtriage.readers.reports.behaviour import Behaviour
from qtriage.readers.reports.loose import Sections, section
from qtriage.readers.source import Source

SANDBOXES = {"cape": cuckoo, "cuckoo": cuckoo, "anyrun": anyrun, "speakeasy": speakeasy}
_LIST = re.compile(rb"\s*\[")


def recognises(head: bytes, records: list[set[str]]) -> bool:
    """One JSON object, unless it is a table's record, or a list of Speakeasy's entry points."""
    if _LIST.match(head):
        return any(keys & {"ep_type", "apis"} for keys in records)
    if not records:
        return re.match(rb'\s*\{\s*("|\}|$)', head) is not None
    if len(records) == 1 and records[0].intersection(anyrun.WRAPPERS):
        return b'"analysis"' in head
    return _sandbox(records[0]) is not None


def record(source: Source, format: str | None, verdicts: bool) -> dict[str, Any]:
    document = source.document()
    if not document or document.isspace():
        raise DataError(f"{source.name}: the file is empty")
    try:
        try:
            found = _behaviour(document, format, verdicts)
        except msgspec.DecodeError:
            found = _behaviour(strict_json(document), format, verdicts)
    except msgspec.DecodeError as error:
        raise DataError(f"{source.name}: is not a readable report: {error}") from error
    except RecursionError:
        raise limits.too_deep(source.name) from None
    if found is None:
        raise DataError(f"{source.name}: is not a CAPE, Cuckoo 2, ANY.RUN or Speakeasy report")
    return found.record(verdicts)


def _behaviour(document: bytes, format: str | None, verdicts: bool) -> Behaviour | None:
    sections = _sections(document)
    sandbox = SANDBOXES.get(format or "") or _sandbox(set(sections))
    if sandbox is None:
        return None
    return cast(Behaviour, sandbox.behaviour(sections, verdicts))


def _sections(document: bytes) -> Sections:
    """The top level, with each section left undecoded."""
    if _LIST.match(document):
        is_speakeasy = re.search(rb'"(ep_type|apis)"', document)
        return {"entry_points": msgspec.Raw(document)} if is_speakeasy else {}
    sections = msgspec.json.decode(document, type=Sections)
    wrapper = next((name for name in anyrun.WRAPPERS if name in sections), None)
    if wrapper and not _sandbox(set(sections)):
        return section(sections, wrapper, Sections)
    return sections


def _sandbox(keys: set[str]) -> ModuleType | None:
    return next((module for module in SANDBOXES.values() if module.recognises(keys)), None)
