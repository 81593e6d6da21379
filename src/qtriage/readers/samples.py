"""Files that are one sample each. A bad one is named in its row, and the batch goes on."""

from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl

from qtriage.errors import DataError
from qtriage.readers import executable, reports, traces
from qtriage.readers.calls import CALLS
from qtriage.readers.formats import is_sample, recognise
from qtriage.readers.options import ReadOptions
from qtriage.readers.reports.behaviour import Behaviour
from qtriage.readers.source import Source
from qtriage.readers.table import PROBLEM, Table

BATCH_SAMPLES = 256
BATCH_CALLS = 2_000_000
_TEXT = ("file", "label", "sha256", "sandbox", PROBLEM)


def read(sources: Iterable[Source], format: str, options: ReadOptions) -> Iterator[Table]:
    """`format` is that of the first sound file: the others have to be of its family."""
    family = _family(format)
    columns = _columns(family, options.verdicts)
    for records in _batches(_record(source, family, options) for source in sources):
        label, problem = (
            [n] if any(n in one for one in records) else [] for n in ("label", PROBLEM)
        )
        cells = pl.DataFrame(
            [_column(name, records) for name in ["file", *label, *columns, *problem]]
        )
        yield Table(
            cells,
            family,
            "label",
            ("label",),
            "file",
            ("sha256",),
            kinds={CALLS: "calls"},
            header=False,
        )


def _columns(family: str, verdicts: bool) -> list[str]:
    """The same for every batch, whichever sandboxes wrote its reports."""
    if family == "report":
        return list(Behaviour("", calls=[]).record(verdicts))
    return ["sha256", CALLS] if family == "pe" else [CALLS]


def _family(format: str) -> str:
    return "report" if format in reports.SANDBOXES else format


def _record(source: Source, family: str, options: ReadOptions) -> dict[str, Any]:
    record = {"file": source.id, **({"label": source.folder_label} if source.folder_label else {})}
    try:
        if family == "report" and not executable.recognises(source.start()):
            return record | reports.record(source, options.format, options.verdicts)
        if family == "traces" and not source.start().strip():
            return record | {CALLS: []}
        format = recognise(source, options)
        if format != family or not is_sample(source, format):
            raise DataError(f"{source.name}: is read as {format}, and the others as {family}")
        return record | (executable.record if family == "pe" else traces.record)(source)
    except DataError as error:
        return record | {PROBLEM: str(error)}


def _batches(records: Iterable[dict[str, Any]]) -> Iterator[list[dict[str, Any]]]:
    batch, calls = [], 0
    for record in records:
        batch.append(record)
        calls += len(record.get(CALLS, ()))
        if len(batch) == BATCH_SAMPLES or calls > BATCH_CALLS:
            yield batch
            batch, calls = [], 0
    if batch:
        yield batch


def _column(name: str, records: list[dict[str, Any]]) -> pl.Series:
    values = [record.get(name) for record in records]
    if name == CALLS:
        lists = [pl.Series([] if v is None else v, dtype=pl.String).implode() for v in values]
        return pl.concat(lists, rechunk=True).alias(name)
    if name in _TEXT:
        return pl.Series(name, values, pl.String)
    return pl.Series(
        name, values, pl.Float64 if name == "verdict_score" else pl.Int64, strict=False
    )
