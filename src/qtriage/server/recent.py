"""The last rows that a model scored, for its drift."""

from threading import Lock

import polars as pl

from qtriage.data.profile import PROFILED_ROWS

_MOST_BYTES = 2**25
_LOOSE_FRAMES = 64
"""A frame of one row takes far more memory than its cells, so they are joined this often."""


class RecentRows:
    """They are held in memory alone, and go when another model takes this one's place."""

    def __init__(self) -> None:
        self._frames: list[pl.DataFrame] = []
        self._loose_bytes = 0.0
        self._lock = Lock()

    def add(self, features: pl.DataFrame) -> None:
        with self._lock:
            self._frames.append(features)
            self._loose_bytes += features.estimated_size()
            if len(self._frames) > _LOOSE_FRAMES or self._loose_bytes > _MOST_BYTES:
                self._join()

    def frame(self) -> pl.DataFrame:
        with self._lock:
            return self._join() if self._frames else pl.DataFrame()

    def _join(self) -> pl.DataFrame:
        rows = pl.concat(self._frames, how="diagonal").tail(PROFILED_ROWS)
        while rows.height > 1 and rows.estimated_size() > _MOST_BYTES:
            rows = rows.tail(rows.height // 2)
        self._frames, self._loose_bytes = [rows.rechunk()], 0
        return rows
