"""The model that a file holds at this moment."""

from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from qtriage.errors import ModelError
from qtriage.models.file import from_bytes, model_file, read_bytes
from qtriage.models.model import Model
from qtriage.pipeline.redeciding import Override
from qtriage.server.records import RecordScorer


class Served(NamedTuple):
    scorer: RecordScorer
    sha256: str


class WatchedModel:
    """Looks at the file for every request, so that none is answered by a model it has replaced.

    A request that is under way keeps the model that it began with.
    """

    def __init__(self, path: Path, tell: Callable[[str], None], override: Override) -> None:
        self.path, self._file, self._tell = path, model_file(path), tell
        self._override = override
        self._seen = self._signature()
        self._served = self._load(override.checked)
        self.stale = False
        """Whether the file has become unreadable, so that the last sound model still serves."""

    def current(self) -> Served:
        if (signature := self._signature()) != self._seen:
            self._seen = signature
            try:
                # Unchecked: the model from before an erasure must not go on serving.
                self._served, self.stale = self._load(self._override.applied_to), False
                self._tell(f"Now serving the model {self._served.sha256}")
            except ModelError as error:
                self.stale = True
                self._tell(f"Note: {error} The previous model still serves.")
        return self._served

    def _signature(self) -> tuple[int, ...]:
        try:
            status = self._file.stat()
        except OSError:
            return ()
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def _load(self, decided: Callable[[Model], Model]) -> Served:
        data = read_bytes(self._file)
        model = decided(from_bytes(data, Model, self._file))
        return Served(RecordScorer(model), sha256(data).hexdigest())
