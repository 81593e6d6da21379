"""The model that a file holds at this moment."""

from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from qtriage.errors import ModelError
from qtriage.models.file import from_bytes, model_file, read_bytes
from qtriage.models.model import Model
from qtriage.pipeline.redeciding import Override


class Loaded(NamedTuple):
    model: Model
    sha256: str
    """Of its file, as receipts have it."""


class ModelFile:
    """Looks at the file whenever it is asked, so that no row meets a model that was replaced."""

    def __init__(self, path: Path, tell: Callable[[str], None], override: Override) -> None:
        self._file, self._tell, self._override = model_file(path), tell, override
        self._seen = self._signature()
        self._loaded = self._load(override.checked)
        self.stale = False
        """Whether the file has become unreadable, so that the last sound model still serves."""

    def current(self) -> Loaded:
        if (signature := self._signature()) != self._seen:
            self._seen = signature
            try:
                # Unchecked: the model from before an erasure must not go on serving.
                self._loaded, self.stale = self._load(self._override.applied_to), False
                self._tell(f"Now serving the model {self._loaded.sha256}")
            except ModelError as error:
                self.stale = True
                self._tell(f"Note: {error} The previous model still serves.")
        return self._loaded

    def _signature(self) -> tuple[int, ...]:
        try:
            status = self._file.stat()
        except OSError:
            return ()
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def _load(self, decided: Callable[[Model], Model]) -> Loaded:
        data = read_bytes(self._file)
        return Loaded(decided(from_bytes(data, Model, self._file)), sha256(data).hexdigest())
