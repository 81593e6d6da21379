"""Frames that stay in memory up to a limit, and past it go to a temporary file.

The file has no name, so no row outlasts the process in it, however that ends.
"""

import os
import weakref
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

import polars as pl

HELD_BYTES = 512 * 2**20
FRAME_CELLS = 2**24
"""Rows are read, stored and moved in frames of about this many cells."""
_LEAST_FRAME_ROWS = 1024
_CELL_BYTES = 14
"""What a cell of text takes besides the text, which is all that Polars counts."""


def frame_rows(width: int) -> int:
    return max(FRAME_CELLS // max(width, 1), _LEAST_FRAME_ROWS)


def to_parquet(rows: pl.DataFrame) -> bytes:
    """Parquet holds the values alone. Arrow's buffers keep the text of rows that have gone."""
    file = BytesIO()
    rows.write_parquet(file, compression="lz4", statistics=False)
    return file.getvalue()


@dataclass(frozen=True)
class Spilled:
    file: BinaryIO
    start: int
    size: int

    def parquet(self) -> bytes:
        self.file.seek(self.start)
        return self.file.read(self.size)


Kept = pl.DataFrame | Spilled


def loaded(kept: Kept, columns: list[str] | None = None) -> pl.DataFrame:
    if isinstance(kept, Spilled):
        return pl.read_parquet(kept.parquet(), columns=columns)
    return kept if columns is None else kept[columns]


class Spill:
    """The file is made when it is first needed, in `folder` or else the system's own."""

    def __init__(self, folder: Path | None = None) -> None:
        self._folder, self._held_bytes = folder, 0
        self._file: BinaryIO | None = None

    def holds(self, frame: pl.DataFrame) -> bool:
        """Whether there is room for the frame, which then takes it for as long as it lives.

        Once the file is in use there is none: the index of so many rows needs the memory.
        """
        size = int(frame.estimated_size()) + _CELL_BYTES * frame.height * frame.width
        if self._file or self._held_bytes + size > HELD_BYTES:
            return False
        self._held_bytes += size
        weakref.finalize(frame, self._release, size)
        return True

    def keep(self, frame: pl.DataFrame) -> Kept:
        if self.holds(frame):
            return frame
        self._file = self._file or TemporaryFile(dir=self._folder)  # noqa: SIM115
        start = self._file.seek(0, os.SEEK_END)
        return Spilled(self._file, start, self._file.write(to_parquet(frame)))

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _release(self, size: int) -> None:
        self._held_bytes -= size
