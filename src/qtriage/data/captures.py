"""Which files make up one capture: one sensor's logs, however they were rotated."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

import polars as pl

from qtriage.readers.table import FILE, Table

_ROTATED = re.compile(r"(conn[._].*\d\d[:_-]\d\d[:_-]\d\d|eve[.-](.*\d|json)|part-\d)")
_CURRENT = re.compile(r"conn\.(log|json)")
_DAY = re.compile(r"\d{4}-\d\d-\d\d|current|\w+=.*")
"""The folders that Zeek makes, and the partitions that Spark does."""


def captures_of(table: Table, paths: Sequence[Path]) -> tuple[Table, pl.Series | None]:
    """The table without the names of its files and, if it had them, the capture of each row."""
    if (files := table.cells.get_column(FILE, default=None)) is None:
        return table, None
    given = {PurePosixPath(path.as_posix()) for path in paths}
    captures = {file: capture_of(PurePosixPath(file), given) for file in files.unique()}
    cells = pl.DataFrame([column for column in table.cells if column.name != FILE])
    return replace(table, cells=cells), files.replace(captures).alias("capture")


def capture_of(file: PurePosixPath, given: set[PurePosixPath]) -> str:
    """A sensor's own file belongs to its folder, and any other is a capture by itself.

    >>> capture_of(PurePosixPath("logs/2024-03-01/conn.09:00:00-10:00:00.log.gz"), set())
    'logs'
    >>> capture_of(PurePosixPath("captures/mirai.conn.log"), set())
    'captures/mirai.conn.log'
    """
    if not (_ROTATED.match(file.name) or _CURRENT.match(file.name)):
        return str(file)
    folder = file.parent
    is_named_alone = file in given and _CURRENT.match(file.name) and folder.name != "current"
    while _DAY.fullmatch(folder.name) and folder not in given and not is_named_alone:
        folder = folder.parent
    return str(folder)
