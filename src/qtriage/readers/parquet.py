"""Parquet, whose columns keep their types."""

import os
from collections.abc import Iterator
from contextlib import suppress
from uuid import UUID

import polars as pl

from qtriage.readers import limits
from qtriage.readers.json_records import columns_of, dotted, keys_of, leaves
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
    # Without this, Polars panics at a time zone such as +05:30.
    os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
    with failing_as(source.name):
        scan = pl.scan_parquet(_seekable(source), glob=False, hive_partitioning=False)
        schema = scan.collect_schema()
        limits.check_columns(source.name, len(schema))
        has_maps = any(isinstance(dtype, pl.Map) for dtype in schema.values())
        rows, step = scan.select(pl.len()).collect().item(), BATCH_CELLS // max(len(schema), 1)
        for start in range(0, max(rows, 1), step):
            cells = flattened(scan.slice(start, step).collect(), source.name)
            yield Table(cells, "parquet", header=not has_maps)


def flattened(frame: pl.DataFrame, file: str) -> pl.DataFrame:
    columns = [plain for column in frame for plain in _plain(column, file)]
    names = header_names(column.name for column in columns)
    return pl.DataFrame(list(map(pl.Series.alias, columns, names)))


def _plain(column: pl.Series, file: str) -> Iterator[pl.Series]:
    """Structs and maps are flattened as JSON's objects are, and rare types become usual ones."""
    dtype = column.dtype
    if isinstance(dtype, pl.Struct):
        for leaf in leaves(column):
            yield from _plain(leaf, file)
    elif isinstance(dtype, pl.Map):
        records = [dict(dotted({column.name: pairs or {}})) for pairs in column.to_list()]
        keys = keys_of(records)
        limits.check_filled(file, len(records), len(keys), sum(map(len, records)))
        yield from columns_of(records, keys)
    elif isinstance(dtype, pl.BaseExtension):
        yield from _plain(column.ext.storage(), file)
    elif isinstance(dtype, pl.Datetime) and (dtype.time_zone or "").startswith(("+", "-")):
        yield column.dt.convert_time_zone("UTC")
    elif dtype == pl.Binary:
        yield pl.Series(column.name, map(_bytes_as_text, column), pl.String)
    else:
        yield column.cast(pl.Float32) if dtype == pl.Float16 else column


def _bytes_as_text(cell: bytes | None) -> str | None:
    """Some writers save text as bytes. Other bytes are a UUID or a digest."""
    if cell is None:
        return None
    with suppress(UnicodeDecodeError):
        if (text := cell.decode()).isprintable():
            return text
    return str(UUID(bytes=cell)) if len(cell) == 16 else cell.hex()


def _seekable(source: Source) -> str | bytes:
    """The file itself or, where it is compressed or piped, its content."""
    if source.path:
        with source.path.open("rb") as file:
            if file.read(len(MAGIC)) == MAGIC:
                return str(source.path.resolve())
    return source.whole()


FORMAT = Format("parquet", recognises, read)
