"""Which files make up one capture: one sensor's logs, however they were rotated."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np
import polars as pl

from qtriage.data.roles import ColumnChoice, assign_roles, labelled_numbers, with_several_classes
from qtriage.readers import ReadOptions, Table, read_table
from qtriage.readers.table import FILE

_ROTATED = re.compile(r"(conn[._].*\d\d[:_-]\d\d[:_-]\d\d|eve[.-](.*\d|json)|part-\d)")
_CURRENT = re.compile(r"conn\.(log|json)")
_DAY = re.compile(r"\d{4}-\d\d-\d\d|current|\w+=.*")
"""The folders that Zeek makes, and the partitions that Spark does."""


def read_captures(
    paths: Sequence[Path], reading: ReadOptions, choice: ColumnChoice
) -> tuple[Table, pl.Series, np.ndarray]:
    """The labelled rows, the capture of each, and its number in the data."""
    as_read = read_table(paths, replace(reading, name_files=True))
    table = assign_roles(as_read, reading, choice)
    numbers, table = labelled_numbers(as_read, table) + 1, with_several_classes(table)
    files = table.cells.get_column(FILE, default=pl.repeat("", table.cells.height, eager=True))
    given = {PurePosixPath(path.as_posix()) for path in paths}
    captures = {file: capture_of(PurePosixPath(file), given) for file in files.unique()}
    table = replace(table, cells=table.cells.drop(FILE, strict=False))
    return table, files.replace(captures), numbers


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
