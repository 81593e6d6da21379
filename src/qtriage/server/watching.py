"""The scorer of the model that a file holds at this moment."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from qtriage.pipeline.redeciding import Override
from qtriage.pipeline.watching import ModelFile
from qtriage.server.records import RecordScorer


class Served(NamedTuple):
    scorer: RecordScorer
    sha256: str


class WatchedModel:
    """A request that is under way keeps the model that it began with."""

    def __init__(self, path: Path, tell: Callable[[str], None], override: Override) -> None:
        self.path, self._file = path, ModelFile(path, tell, override)
        model, sha256 = self._file.current()
        self._served = Served(RecordScorer(model), sha256)

    def current(self) -> Served:
        model, sha256 = self._file.current()
        if model is not self._served.scorer.model:
            self._served = Served(RecordScorer(model), sha256)
        return self._served

    @property
    def stale(self) -> bool:
        return self._file.stale
