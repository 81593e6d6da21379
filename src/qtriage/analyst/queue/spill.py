"""Frames that wait in memory while they are few, and in temporary files beyond that."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

HELD_BYTES = 40 * 2**20
_BUCKETS = 64


class Spill:
    """With a `key`, a column of hashes, the rows that share one come back in the same frame."""

    def __init__(self, stack: ExitStack, key: str | None = None) -> None:
        self._stack, self._key = stack, key
        self._held: list[pl.DataFrame] = []
        self._held_bytes = 0.0
        self._folder: Path | None = None
        self._files: defaultdict[int, list[Path]] = defaultdict(list)

    def add(self, frame: pl.DataFrame) -> None:
        self._held.append(frame)
        self._held_bytes += frame.estimated_size()
        if self._held_bytes > HELD_BYTES:
            self._write()

    def frames(self) -> Iterator[pl.DataFrame]:
        if self._files:
            self._write()
        elif self._held:
            yield pl.concat(self._held)
        for files in self._files.values():
            yield pl.concat(pl.read_ipc(file.read_bytes()) for file in files)

    def _write(self) -> None:
        if not self._held:
            return
        if self._folder is None:
            self._folder = Path(self._stack.enter_context(TemporaryDirectory(prefix="qtriage-")))
        held = pl.concat(self._held)
        buckets = held.group_by(pl.col(self._key) % _BUCKETS) if self._key else None
        for (bucket,), frame in buckets or [((len(self._files),), held)]:
            file = self._folder / f"{bucket}-{len(self._files[bucket])}"
            with file.open("wb") as out:
                frame.write_ipc(out, compression="lz4")
            self._files[bucket].append(file)
        self._held, self._held_bytes = [], 0
