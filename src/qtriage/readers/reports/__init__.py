"""Sandbox reports, each reduced to one behaviour record."""

import re
from types import ModuleType
from typing import Any, TypedDict, cast

import msgspec
import polars as pl

from qtriage.errors import DataError
from qtriage.readers import limits
from qtriage.readers.calls import CALLS
from qtriage.readers.executable import is_executable
from qtriage.readers.json_lines import first_keys, strict_json
from qtriage.readers.options import ReadOptions
from qtriage.readers.protocol import Format, Samples
from qtriage.readers.reports import anyrun, cuckoo, speakeasy
from qtriage.readers.reports.behaviour import Behaviour, describe
from qtriage.readers.reports.loose import Sections, decoded, section
from qtriage.readers.source import Source
from qtriage.readers.table import HASHES, PROBLEM

SANDBOXES = {"cape": cuckoo, "cuckoo": cuckoo, "anyrun": anyrun, "speakeasy": speakeasy}
_SECTIONS = anyrun.SECTIONS | speakeasy.SECTIONS | cuckoo.SECTIONS
_TopLevel = TypedDict("_TopLevel", _SECTIONS, total=False)  # type: ignore[misc]
"""All that the readers look at. A trace is most of its report, and so is decoded in this pass."""
_LIST = re.compile(rb"\s*\[")


def recognises(source: Source, options: ReadOptions) -> bool:
    """One JSON object, unless it is a table's record, or a list of Speakeasy's entry points."""
    head, records = source.head(), first_keys(source)
    if _LIST.match(head):
        return any(keys & {"ep_type", "apis"} for keys in records)
    if not records:
        return re.match(rb'\s*\{\s*("|\}|$)', head) is not None
    if len(records) == 1 and records[0].intersection(anyrun.WRAPPERS):
        return b'"analysis"' in head
    return _sandbox(records[0]) is not None


def record(source: Source, options: ReadOptions) -> dict[str, Any]:
    document, format, verdicts = source.document(), options.format, options.verdicts
    if not document or document.isspace():
        raise DataError(f"{source.name}: the file is empty")
    try:
        try:
            found = _behaviour(source.name, document, format, verdicts)
        except msgspec.DecodeError:
            found = _behaviour(source.name, strict_json(document), format, verdicts)
    except msgspec.DecodeError as error:
        raise DataError(f"{source.name}: is not a readable report: {error}") from error
    except RecursionError:
        raise limits.too_deep(source.name) from None
    if not found.understood:
        cause = "has no section of calls, files, keys, processes or traffic that qtriage knows"
        return {"sha256": found.sha256, HASHES: found.hashes, PROBLEM: f"{source.name}: {cause}"}
    return found.record(verdicts) | {HASHES: found.hashes}


def _behaviour(name: str, document: bytes, format: str | None, verdicts: bool) -> Behaviour:
    sections = _sections(document)
    sandbox = SANDBOXES.get(format or "") or _sandbox(set(sections))
    if sandbox is None:
        raise DataError(f"{name}: is not a CAPE, Cuckoo 2, ANY.RUN or Speakeasy report")
    return cast(Behaviour, sandbox.behaviour(sections, verdicts))


def _sections(document: bytes) -> Sections:
    """The top level, or what a wrapper holds."""
    if _LIST.match(document):
        is_speakeasy = re.search(rb'"(ep_type|apis)"', document)
        return {"entry_points": msgspec.Raw(document)} if is_speakeasy else {}
    sections: Sections = decoded(document, _TopLevel)
    wrapper = next((name for name in anyrun.WRAPPERS if name in sections), None)
    if wrapper and not _sandbox(set(sections)):
        return section(sections, wrapper, dict[str, msgspec.Raw])
    return sections


def _sandbox(keys: set[str]) -> ModuleType | None:
    return next((module for module in SANDBOXES.values() if module.recognises(keys)), None)


def _columns(options: ReadOptions) -> dict[str, pl.DataType]:
    types = {"sha256": pl.String(), "sandbox": pl.String(), "verdict_score": pl.Float64()}
    types[CALLS] = pl.List(pl.String)
    names = Behaviour("", calls=[]).record(options.verdicts)
    return {name: types.get(name, pl.Int64()) for name in names}


FORMAT = Format(
    "report",
    recognises,
    samples=Samples(record, _columns, claims=lambda source: not is_executable(source)),
    describe=describe,
    aliases=tuple(SANDBOXES),
)
