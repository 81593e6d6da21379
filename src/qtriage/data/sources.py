"""Data from Python's callers: paths, or a frame that is read as if it were a Parquet file."""

from collections.abc import Iterator
from os import PathLike
from typing import Any

from qtriage.errors import SettingsError
from qtriage.readers import ReadOptions, Table
from qtriage.readers.parquet import flattened
from qtriage.readers.roles import with_roles
from qtriage.schema.frames import as_frame, index_names


def are_paths(data: Any) -> bool:
    """An iterator, such as `Path.glob` gives, can only be of paths."""
    several = data if isinstance(data, list | tuple | set) else [data]
    return isinstance(data, Iterator) or all(isinstance(path, str | PathLike) for path in several)


def frame_table(frame: Any, with_index: bool = True) -> Table:
    """Records are flattened, and a pandas index that has a name becomes a column."""
    if with_index and (named := index_names(frame)):
        frame = frame.reset_index(named)
    return Table(flattened(as_frame(frame), "the frame"))


def recognised(table: Table, reading: ReadOptions) -> Table:
    """With the roles that a known layout, such as Zeek's, gives its columns."""
    if reading.format:
        raise SettingsError("format is for files. A frame's layout is told from its columns.")
    return next(with_roles([table], reading))
