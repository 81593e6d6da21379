"""The content of a side file, which may be compressed and encoded like any other."""

import csv
import re
from contextlib import closing
from pathlib import Path

import msgspec
import polars as pl

from qtriage.errors import DataError
from qtriage.readers.formats import format_named, recognise
from qtriage.readers.header import find_opening
from qtriage.readers.options import ReadOptions
from qtriage.readers.source import Source
from qtriage.readers.table import PROBLEM
from qtriage.readers.walk import walk

_TYPED = ("parquet", "xlsx", "jsonl", "arff")


def read_frame(path: Path) -> pl.DataFrame:
    """A table with a header."""
    with closing(walk([path], (), [])) as sources:
        source = next(sources)
        format = recognise(source, ReadOptions()).name
        return _frame(source, format if format in _TYPED else "csv")


def read_rows(path: Path) -> list[list[str]]:
    """Stripped cells, with the header if there is one. An empty line is an empty row."""
    with closing(walk([path], (), [])) as sources:
        source = next(sources)
        format = recognise(source, ReadOptions()).name
        if format not in ("parquet", "xlsx") and (pairs := _json_object(source)):
            return pairs
        if format in _TYPED:
            frame = _frame(source, format)
            if frame.is_empty():
                raise DataError(f"{path}: the file is empty")
            return [frame.columns, *map(list, frame.cast(pl.String).fill_null("").iter_rows())]
        head, lines = source.head(), source.document().decode().rstrip("\n").split("\n")
    if all(re.match(r"[^,;\t]+=[^,;\t]*$", line) for line in lines if line.strip()):
        return [[cell.strip() for cell in line.rsplit("=", 1)] for line in lines]
    opening = find_opening(head)
    if opening is None:
        raise DataError(f"{path}: the file is empty")
    rows = csv.reader(lines[opening.title_lines :], delimiter=opening.separator)
    blank: list[list[str]] = [[]] * opening.title_lines
    return blank + [[cell.strip() for cell in row] for row in rows]


def _json_object(source: Source) -> list[list[str]] | None:
    """The pairs of a file that is one flat JSON object."""
    if not source.head().lstrip().startswith(b"{"):
        return None
    try:
        document = msgspec.json.decode(source.head(lines=1 << 30))
        pairs = msgspec.convert(document, dict[str, str | int | None])
    except (msgspec.DecodeError, RecursionError) as error:
        if "trailing characters" in str(error):
            return None
        raise DataError(f"{source.name}: {error}") from error
    if not pairs:
        raise DataError(f"{source.name}: the file is empty")
    return [[key, "" if value is None else str(value)] for key, value in pairs.items()]


def _frame(source: Source, format: str) -> pl.DataFrame:
    tables = format_named(format).tables(source, ReadOptions())
    frame = pl.concat([table.cells for table in tables], how="diagonal_relaxed")
    if PROBLEM in frame.columns:
        raise DataError(frame[PROBLEM].drop_nulls()[0])
    return frame
