"""One module a format, each yielding batches of the same kind of table."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl

from qtriage.errors import DataError
from qtriage.readers.options import ReadOptions
from qtriage.readers.published import nsl_kdd
from qtriage.readers.table import PROBLEM, Table

__all__ = ["FORMATS", "PROBLEM", "Paths", "ReadOptions", "Table", "read_batches", "read_table"]

FORMATS = ("csv", "parquet")
Paths = str | Path | Iterable[str | Path]


def read_batches(paths: Paths, options: ReadOptions | None = None) -> Iterator[Table]:
    for path in map(Path, [paths] if isinstance(paths, str | Path) else paths):
        if not path.exists():
            raise DataError(f"{path}: no such file")
        if path.suffix == ".parquet":
            yield Table(pl.read_parquet(path, glob=False), "parquet")
            continue
        frame = pl.read_csv(path, infer_schema=False, glob=False)
        if frame.width == 43 and frame.columns[1] in ("tcp", "udp", "icmp"):
            yield nsl_kdd.first(pl.read_csv(path, infer_schema=False, glob=False, has_header=False))
        else:
            yield Table(frame.rename(str.strip), "csv")


def read_table(paths: Paths, options: ReadOptions | None = None) -> Table:
    tables = list(read_batches(paths, options))
    return replace(tables[0], cells=pl.concat([t.cells for t in tables], how="diagonal"))
