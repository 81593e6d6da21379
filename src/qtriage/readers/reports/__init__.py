"""Sandbox reports, each reduced to one behaviour record."""

import re
from typing import Any

import msgspec

from qtriage.errors import DataError
from qtriage.readers import limits
from qtriage.readers.reports import anyrun, cuckoo, speakeasy
from qtriage.readers.reports.loose import Sections
from qtriage.readers.source import Source

SANDBOXES = {"cape": cuckoo, "cuckoo": cuckoo, "anyrun": anyrun, "speakeasy": speakeasy}


def recognises(head: bytes, first_lines: list[set[str]]) -> bool:
    """JSON that is neither lines of records nor an array of them."""
    if re.match(rb"\s*\[", head):
        return (
            re.match(rb"\s*\[\s*\{", head) is not None
            and re.search(rb'"(ep_type|apis)"\s*:', head) is not None
        )
    if not re.match(rb'\s*\{\s*("|\}|$)', head):
        return False
    if len(first_lines) != 1:
        return not first_lines
    try:
        return _sandbox(_sections(head)) is not None
    except (msgspec.DecodeError, RecursionError):
        return False


def record(source: Source, format: str | None, verdicts: bool) -> dict[str, Any]:
    document = source.document()
    if not document or document.isspace():
        raise DataError(f"{source.name}: the file is empty")
    try:
        sections = _sections(document)
        sandbox = SANDBOXES.get(format or "") or _sandbox(sections)
        if sandbox is None:
            raise DataError(f"{source.name}: is not a CAPE, Cuckoo 2, ANY.RUN or Speakeasy report")
        return dict(sandbox.behaviour(sections, verdicts).record(verdicts))
    except msgspec.DecodeError as error:
        raise DataError(f"{source.name}: is not a readable report: {error}") from error
    except RecursionError:
        raise limits.too_deep(source.name) from None


def _sections(document: bytes) -> Sections:
    """The top level, with each section left undecoded."""
    if re.match(rb"\s*\[", document):
        return {"entry_points": msgspec.Raw(document)}
    try:
        sections = msgspec.json.decode(document, type=Sections)
    except msgspec.DecodeError:
        sections = msgspec.json.decode(_strict(document), type=Sections)
    for wrapper in anyrun.WRAPPERS:
        if (
            wrapper in sections
            and not _sandbox(sections)
            and memoryview(sections[wrapper])[0] == ord("{")
        ):
            return msgspec.json.decode(sections[wrapper], type=Sections)
    return sections


def _strict(document: bytes) -> bytes:
    """The sandboxes write Python's JSON, which can hold NaN and halves of surrogate pairs."""
    document = re.sub(rb"\\u[dD][89a-fA-F][0-9a-fA-F]{2}", rb"\\ufffd", document)
    return re.sub(rb"(?<=[:\[, ])(NaN|-?Infinity)(?=\s*[,\]}])", b"null", document)


def _sandbox(sections: Sections) -> Any:
    keys = set(sections)
    return next((module for module in SANDBOXES.values() if module.recognises(keys)), None)
