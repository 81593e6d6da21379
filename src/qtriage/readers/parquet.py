"""Parquet, whose columns keep their types."""

from collections.abc import Iterator

import polars as pl

from qtriage.readers import limits
from qtriage.readers.names import header_names
from qtriage.readers.options import ReadOptions
from qtriage.readers.protocol import Format
from qtriage.readers.source import Source, failing_as
from qtriage.readers.table import Table

MAGIC = b"PAR1"
BATCH_CELLS = 5_000_000


def recognises(source: Source, options: ReadOptions) -> bool:
    return source.start().startswith(MAGIC + b"\x15")


def read(source: Source, options: ReadOptions) -> Iterator[Table]:
    with failing_as(source.name):
        scan = pl.scan_parquet(_seekable(source), glob=False, hive_partitioning=False)
        schema = scan.collect_schema()
        limits.check_columns(source.name, len(schema))
        names = dict(zip(schema, header_names(schema), strict=True))
        rows, step = scan.select(pl.len()).collect().item(), BATCH_CELLS // max(len(schema), 1)
        for start in range(0, max(rows, 1), step):
            yield Table(scan.slice(start, step).collect().rename(names), "parquet")


def _seekable(source: Source) -> str | bytes:
    """The file itself or, where it is compressed or piped, its content."""
    if source.path:
        with source.path.open("rb") as file:
            if file.read(len(MAGIC)) == MAGIC:
                return str(source.path.resolve())
    return source.whole()


FORMAT = Format("parquet", recognises, read)
