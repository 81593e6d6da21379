"""Files that are one sample each. A bad one is named in its row, and the batch goes on."""

from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl

from qtriage.errors import DataError
from qtriage.readers.calls import CALLS
from qtriage.readers.formats import recognise
from qtriage.readers.options import ReadOptions
from qtriage.readers.protocol import Format, Samples
from qtriage.readers.source import Source
from qtriage.readers.table import PROBLEM, Table

BATCH_SAMPLES = 256
BATCH_CALLS = 2_000_000


def read(sources: Iterable[Source], format: Format, options: ReadOptions) -> Iterator[Table]:
    """`format` is that of the first sound file: the others have to be of it too."""
    assert format.samples
    samples = format.samples
    columns = samples.columns(options)
    for records in _batches(_record(source, format, samples, options) for source in sources):
        types = {"file": pl.String(), "label": pl.String(), **columns, PROBLEM: pl.String()}
        for name in ("label", PROBLEM):
            if not any(name in record for record in records):
                del types[name]
        yield Table(
            pl.DataFrame([_column(name, dtype, records) for name, dtype in types.items()]),
            format.name,
            target="label",
            label_columns=("label",),
            id="file",
            carried=("sha256",),
            kinds={CALLS: "calls"},
            header=False,
        )


def _record(
    source: Source, format: Format, samples: Samples, options: ReadOptions
) -> dict[str, Any]:
    record = {"file": source.id, **({"label": source.folder_label} if source.folder_label else {})}
    try:
        if not samples.claims(source):
            found = recognise(source, options)
            if found != format or not samples.is_one(source):
                raise DataError(
                    f"{source.name}: is read as {found.name}, and the others as {format.name}"
                )
        return record | samples.record(source, options)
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


def _column(name: str, dtype: pl.DataType, records: list[dict[str, Any]]) -> pl.Series:
    values = [record.get(name) for record in records]
    if name == CALLS:
        lists = [pl.Series([] if v is None else v, dtype=pl.String).implode() for v in values]
        return pl.concat(lists, rechunk=True).alias(name)
    return pl.Series(name, values, dtype, strict=False)
