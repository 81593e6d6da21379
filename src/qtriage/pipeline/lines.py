"""Frames as lines of text, in which no cell can act in a spreadsheet or a terminal."""

from pathlib import Path

import polars as pl

from qtriage.escaping import escaped_cells, escaped_json
from qtriage.readers.names import distinct_names


def as_csv(frame: pl.DataFrame, header: bool = True, decimals: int | None = None) -> str:
    names = distinct_names(escaped_cells(pl.Series(frame.columns, dtype=pl.String)))
    safe = pl.DataFrame(dict(zip(names, map(escaped_cells, frame), strict=True)))
    return safe.write_csv(include_header=header, float_precision=decimals)


def as_json_lines(frame: pl.DataFrame) -> str:
    return escaped_json(frame.write_ndjson())


def names_json_lines(file: Path) -> bool:
    return file.suffix.lower() in (".jsonl", ".ndjson")
