"""A model's folder, and the commit that changes it whole or not at all.

A commit first writes new files under new names. Replacing the state file is the one step that
decides. `settle` then brings the folder into line with the state, and can be run again at any time.
"""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

import msgspec

from qtriage.errors import ModelError, SaveError, SettingsError
from qtriage.files import (
    LOCK_FILE,
    MODEL_FILE,
    OPEN_FILES_STAY,
    PARTIAL_SUFFIX,
    RECEIPT_NAME,
    STATE_FILE,
    delete_file,
    locking,
    move_file,
    replacing,
    sync_folder,
)
from qtriage.models.file import check_version, to_bytes, write_model
from qtriage.models.model import Model

FORMAT_VERSION = 2
STORE, RECEIPTS = "store", "receipts"
_ITEM = r"(rows|piece|model|receipt)-(\d+-)?[0-9a-f]{32,64}\.(parquet|safetensors|json)"
_PARTIAL = rf"\.({_ITEM}|{STATE_FILE}|{MODEL_FILE})\.[0-9a-f]{{8}}{PARTIAL_SUFFIX}"
_OURS = re.compile(f"{_ITEM}|{_PARTIAL}")
"""No file with any other name is ever deleted."""


class State(msgspec.Struct):
    format: int
    model: str
    """The SHA-256 of the model file."""
    items: list[str] = []
    """The files of the store. Without any, the model is unsharded and the store is to go."""
    receipts: list[str] = []
    contents: msgspec.Raw = msgspec.Raw(b"null")
    head: str | None = None
    """The SHA-256 of the last receipt, which no later one vouches for."""
    retired: list[str] = []
    """The receipts of the models that this one replaced."""


@dataclass(frozen=True)
class Folder:
    path: Path

    @property
    def store(self) -> Path:
        return self.path / STORE

    def has_store(self) -> bool:
        """Also one that a killed first training left unfinished."""
        return self.store.is_dir() and any(
            file.name in (STATE_FILE, LOCK_FILE) for file in self.store.iterdir()
        )

    @contextmanager
    def locked(self) -> Iterator[bool]:
        """Wait for other writers and finish a killed one's work. Yields whether there was any."""
        lock = self.store / LOCK_FILE
        try:
            self._make_store()
            with locking(lock):
                self.store.chmod(0o700)
                yield self.settle()
                # The lock's file must not go from under another holder. So it goes while we hold
                # it, or on Windows afterwards, which the system refuses if another has taken it.
                unused = self.state() is None
                if unused and not OPEN_FILES_STAY:
                    lock.unlink(missing_ok=True)
            with suppress(OSError):
                if unused and OPEN_FILES_STAY:
                    lock.unlink(missing_ok=True)
                self.store.rmdir()  # It goes only if nothing at all is left in it.
        except OSError as error:
            raise SaveError(f"Cannot change the model in {self.path}: {error}.") from error

    @contextmanager
    def reading(self) -> Iterator[bool]:
        """As `locked`. A folder that cannot be written to is read as it is."""
        places = self.path, self.store, self.store / LOCK_FILE
        if all(os.access(place, os.W_OK) for place in places if place.exists()):
            with self.locked() as recovered:
                yield recovered
        else:
            yield False

    def receipt(self, name: str) -> bytes:
        staged, file = self.store / name, self.path / RECEIPTS / name
        try:
            return (staged if staged.exists() else file).read_bytes()
        except OSError as error:
            message = f"The receipt {file} is missing, so the forgotten ids are unknown."
            raise ModelError(message) from error

    def receipts_besides(self, names: Iterable[str]) -> list[str]:
        """Oldest first."""
        folder = self.path / RECEIPTS
        found = self._ours(folder, RECEIPT_NAME) if folder.is_dir() else []
        return sorted({file.name for file in found}.difference(names))

    def state(self) -> State | None:
        file = self.store / STATE_FILE
        if not file.exists():
            return None
        try:
            check_version(data := file.read_bytes(), FORMAT_VERSION, file)
            return msgspec.json.decode(data, type=State)
        except msgspec.DecodeError as error:
            raise ModelError(f"{file} is damaged ({error}).") from error

    def check_usable(self, replace: bool) -> None:
        """Before any training: refuse a place where no model can be saved."""
        if file := next((path for path in (self.path, *self.path.parents) if path.is_file()), None):
            raise SettingsError(f"{file} is a file, and a model is a folder.")
        if not replace:
            self.check_replaceable()

    def check_replaceable(self) -> None:
        """Refuse to discard changes that no training file knows of."""
        state = self.state() if self.has_store() else None
        if state and state.receipts:
            raise SettingsError(
                f"The model in {self.path} was changed by forget or add. A new model there would "
                "lose the added rows, and could bring forgotten ones back. Choose another folder, "
                "or give --replace (in Python, replace=True)."
            )

    @contextmanager
    def committing(self, state: State, model: bytes) -> Iterator[None]:
        """Under the lock: the block writes the state's new items, and then the state takes over."""
        try:
            yield
            with replacing(self._staged(state), like=self.path / MODEL_FILE) as file:
                file.write(model)
            with replacing(self.store / STATE_FILE) as file:
                file.write(msgspec.json.encode(state))
        finally:
            self.settle()

    def settle(self) -> bool:
        """Put the state's model and receipts in place, and purge all else of ours."""
        moves, stale = self.unsettled()
        for staged, place in moves.items():
            place.parent.mkdir(exist_ok=True)
            move_file(staged, place)
            sync_folder(place.parent)
        for file in stale:
            delete_file(file)
        if stale:
            sync_folder(self.store)
        return bool(moves or stale)

    def unsettled(self) -> tuple[dict[Path, Path], list[Path]]:
        """The files that are to be moved, with their places, and those that are to go."""
        state = self.state()
        moves = {self._staged(state): self.path / MODEL_FILE} if state else {}
        for name in state.receipts if state else ():
            moves[self.store / name] = self.path / RECEIPTS / name
        moves = {staged: place for staged, place in moves.items() if staged.exists()}
        live = {*(state.items if state else ()), *(staged.name for staged in moves)}
        stale = [file for file in self._ours(self.store, _OURS) if file.name not in live]
        stale += self._ours(self.path, re.compile(_PARTIAL))
        if state and not state.items:
            stale.append(self.store / STATE_FILE)
        return moves, stale

    def _staged(self, state: State) -> Path:
        return self.store / f"model-{state.model}.safetensors"

    def _make_store(self) -> None:
        self.store.mkdir(mode=0o700, parents=True, exist_ok=True)
        if any(self.store.iterdir()) and not self.has_store():
            raise ModelError(
                f"{self.store} holds files that are not qtriage's. Choose another folder."
            )

    @staticmethod
    def _ours(folder: Path, names: re.Pattern[str]) -> list[Path]:
        return [file for file in folder.iterdir() if names.fullmatch(file.name)]


def save_alone(model: Model, path: Path, replace: bool = False) -> None:
    """Write a model that has no store, and purge the store of any model that was there."""
    folder = Folder(path)
    if not folder.has_store():
        write_model(model, path)
        return
    data = to_bytes(model)
    with folder.locked():
        if not replace:
            folder.check_replaceable()
        with folder.committing(State(FORMAT_VERSION, sha256(data).hexdigest()), data):
            pass
