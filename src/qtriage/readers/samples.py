"""Files that are one sample each. A bad one is named in its row, and the batch goes on."""

from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import polars as pl

from qtriage.errors import DataError
from qtriage.readers import limits
from qtriage.readers.calls import CALLS
from qtriage.readers.formats import format_named, recognise
from qtriage.readers.options import ReadOptions
from qtriage.readers.protocol import Format
from qtriage.readers.source import Source
from qtriage.readers.table import HASHES, PROBLEM, Table

BATCH_SAMPLES = 256
BATCH_CALLS = 2_000_000
GROUP_BYTES = 32 * limits.MIB
GROUPS_WORTH_WORKERS = 8
"""Fewer are read in about the time that processes take to start."""

Record = dict[str, Any]


@dataclass(frozen=True)
class _File:
    """A source on disk, in a form that can be sent to another process."""

    path: Path
    name: str
    id: str
    in_folder: bool
    folder_label: str | None

    def open(self) -> Source:
        return Source(
            self.name,
            lambda: self.path.open("rb"),
            self.id,
            self.path,
            in_folder=self.in_folder,
            folder_label=self.folder_label,
        )


def read(sources: Iterable[Source], format: Format, options: ReadOptions) -> Iterator[Table]:
    """`format` is that of the first sound file: the others have to be of it too."""
    groups = _groups(sources, format, options)
    first: list[list[_File | Record]] = []
    for group in islice(groups, GROUPS_WORTH_WORKERS):
        first.append(group)
        if not any(isinstance(item, _File) for item in group):
            break
    calls = (partial(_frames, group, format.name, options) for group in chain(first, groups))
    if len(first) < GROUPS_WORTH_WORKERS:
        results: Iterator[list[pl.DataFrame]] = (call() for call in calls)
    else:
        # Threads would not do: decoding JSON holds the interpreter's lock.
        from qtriage.workers import run_in_order

        results = run_in_order(calls)
    for cells in chain.from_iterable(results):
        yield Table(
            cells,
            format.name,
            target="label",
            label_columns=("label",),
            id="file",
            carried=("sha256",),
            kinds={CALLS: "calls"},
            header=False,
        )


def _groups(
    sources: Iterable[Source], format: Format, options: ReadOptions
) -> Iterator[list[_File | Record]]:
    """An archive's member or a pipe is open only now, and so is read here."""
    group: list[_File | Record] = []
    size = calls = 0
    for source in sources:
        if source.path:
            path = source.path.absolute()
            group.append(_File(path, source.name, source.id, source.in_folder, source.folder_label))
            with suppress(OSError):  # Reading it will name the cause.
                size += path.stat().st_size
        else:
            record = _record(source, format, options)
            group.append(record)
            calls += len(record.get(CALLS, ()))
        if len(group) == BATCH_SAMPLES or size > GROUP_BYTES or calls > BATCH_CALLS:
            yield group
            group, size, calls = [], 0, 0
    if group:
        yield group


def _frames(
    group: list[_File | Record], format_name: str, options: ReadOptions
) -> list[pl.DataFrame]:
    format = format_named(format_name)
    frames, records, calls = [], [], 0
    for item in group:
        if isinstance(item, _File):
            with closing(item.open()) as source:
                records.append(_record(source, format, options))
        else:
            records.append(item)
        calls += len(records[-1].get(CALLS, ()))
        if calls > BATCH_CALLS or item is group[-1]:
            frames.append(_frame(records, format, options))
            records, calls = [], 0
    return frames


def _record(source: Source, format: Format, options: ReadOptions) -> Record:
    assert format.samples
    record = {"file": source.id, **({"label": source.folder_label} if source.folder_label else {})}
    try:
        if not format.samples.claims(source):
            found = recognise(source, options)
            if found != format or not format.samples.is_one(source):
                raise DataError(
                    f"{source.name}: is read as {found.name}, and the others as {format.name}"
                )
        return record | format.samples.record(source, options)
    except DataError as error:
        return record | {PROBLEM: str(error)}


def _frame(records: list[Record], format: Format, options: ReadOptions) -> pl.DataFrame:
    assert format.samples
    columns = format.samples.columns(options)
    types = {"file": pl.String(), "label": pl.String(), **columns, PROBLEM: pl.String()}
    if options.labels or options.meta:
        types[HASHES] = pl.String()
    for name in ("label", PROBLEM):
        if not any(name in record for record in records):
            del types[name]
    return pl.DataFrame([_column(name, dtype, records) for name, dtype in types.items()])


def _column(name: str, dtype: pl.DataType, records: list[Record]) -> pl.Series:
    values = [record.get(name) for record in records]
    if name == CALLS:
        lists = [pl.Series([] if v is None else v, dtype=pl.String) for v in values]
        return pl.Series(name, lists)  # Given a type, Polars would take each list apart again.
    return pl.Series(name, values, dtype, strict=False)
