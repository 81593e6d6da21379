"""A sharded model with its rows: the state that forget and add change, and that audit checks."""

import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec
import polars as pl
from msgspec.structs import replace

from qtriage.data.spill import Spill
from qtriage.errors import ModelError
from qtriage.files import MODEL_FILE, replacing
from qtriage.forgetting.building import Build
from qtriage.forgetting.cache import Cache
from qtriage.forgetting.folder import Folder, State
from qtriage.forgetting.history import History
from qtriage.forgetting.layout import Layout
from qtriage.forgetting.migration import from_format_1, strays_among
from qtriage.forgetting.plan import first_plan
from qtriage.forgetting.snapshot import Contents, Snapshot, finish_build
from qtriage.models.file import from_bytes, read_bytes, to_bytes
from qtriage.models.model import Model
from qtriage.models.specification import Specification
from qtriage.progress import Progress


@dataclass
class Store:
    """In memory, or bound to a folder: then each change is committed there."""

    snapshot: Snapshot | None = None
    folder: Folder | None = None
    jobs: int | None = None
    recovered: bool = False
    """Whether opening the folder finished an interrupted change, since our own last one."""
    copies: list[Path] = field(default_factory=list)
    """The other folders that it was saved in, which no change reaches."""

    @classmethod
    def train(
        cls,
        specification: Specification,
        identified_rows: Iterable[pl.DataFrame],
        layout: Layout,
        progress: Progress | None = None,
        spill: Spill | None = None,
    ) -> tuple["Store", Model]:
        """Train from nothing. With a `spill`, the store must be saved before that is closed."""
        planned = first_plan(identified_rows, specification, layout, Cache(spill=spill))
        build = Build(planned, specification)
        snapshot, model = finish_build(build, secrets.token_hex(32), progress)
        snapshot.file = None
        snapshot.cache.keep(snapshot.contents.items)
        return cls(snapshot, jobs=specification.learner.jobs), model

    @classmethod
    def at(cls, path: Path, jobs: int | None = None) -> "Store":
        """The store of the model at `path`. Nothing is read before it is needed."""
        path = path.parent if path.name == MODEL_FILE else path
        return cls(folder=Folder(path.absolute()), jobs=jobs)

    @contextmanager
    def opened(self, writing: bool = True) -> Iterator[Snapshot]:
        """The present version, which no other writer changes before the block ends."""
        with self._as_saved(writing) as snapshot:
            yield from_format_1(snapshot) if snapshot.format == 1 else snapshot

    @contextmanager
    def _as_saved(self, writing: bool = False) -> Iterator[Snapshot]:
        try:
            if self.folder is None:
                if self.snapshot is None:
                    raise ModelError("This is a copy of a model that had no store of rows.")
                learner = replace(self.snapshot.specification.learner, jobs=self.jobs)
                self.snapshot.specification = replace(self.snapshot.specification, learner=learner)
                yield self.snapshot
                return
            if not self.folder.has_store():
                raise _no_store(self.folder)
            with self.folder.locked() if writing else self.folder.reading() as recovered:
                self.recovered |= recovered
                self.snapshot = self._read(self.folder)
                with self.snapshot.cache.spilling(self.folder.store if writing else None):
                    yield self.snapshot
        finally:
            if self.snapshot:
                self.snapshot.cache.keep(self.snapshot.contents.items)

    def layout(self) -> Layout:
        with self._as_saved() as snapshot:
            return snapshot.contents.layout

    def classes(self) -> list[str]:
        with self._as_saved() as snapshot:
            return list(map(str, snapshot.contents.plan.classes))

    def log(self) -> pl.DataFrame:
        with self._as_saved() as snapshot:
            return self.history(snapshot).log()

    def history(self, snapshot: Snapshot) -> History:
        return History(partial(self._receipt_files, snapshot))

    def model(self, snapshot: Snapshot) -> Model:
        if snapshot.model is not None:
            return snapshot.model
        return from_bytes(self._model_file(snapshot), Model, MODEL_FILE)

    def _model_file(self, snapshot: Snapshot) -> bytes:
        if snapshot.file is not None:
            return snapshot.file
        assert self.folder is not None
        return read_bytes(self.folder.path / MODEL_FILE)

    def commit(self, snapshot: Snapshot) -> None:
        """Inside `opened`: make this the present version."""
        file, snapshot.file = snapshot.file, None
        if self.folder is not None:
            assert file is not None
            _write(snapshot, file, self.folder)
        self.snapshot, self.recovered = snapshot, False

    def save(self, model: Model, path: Path, replace: bool = False) -> None:
        """Write the model, its rows and its receipts to `path`.

        A store in memory is bound to that folder from now on. One that has a folder keeps it.
        """
        data, target = to_bytes(model), Folder(path.absolute())
        with self._as_saved() as snapshot:
            if self.folder and path.exists() and self.folder.path.samefile(path):
                return
            if snapshot.model_hash != sha256(data).hexdigest():
                # Receipts name a model of an older format by the bytes that it had.
                if to_bytes(self.model(snapshot)) != data:
                    raise ModelError("The model's folder has changed since. Load it again.")
                self.check_model_file(snapshot)
                data = self._model_file(snapshot)
            snapshot.receipts = dict(self._receipt_files(snapshot))
            with target.locked():
                if not replace:
                    target.check_replaceable()
                _write(snapshot, data, target)
        if self.folder is None:
            snapshot.cache.folder, self.folder = target.store, target
        elif target.path not in self.copies:
            self.copies.append(target.path)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy or a pickle holds all that it needs, and never changes the original's folder."""
        if self.folder is None:
            return Store, (self.snapshot, None, self.jobs)
        # Without a sound store, the copy can still predict.
        with suppress(ModelError), self._as_saved() as snapshot:
            whole = Snapshot(**vars(snapshot))
            whole.receipts = dict(self._receipt_files(snapshot))
            self.check_model_file(snapshot)
            whole.file = self._model_file(snapshot)
            whole.cache = snapshot.cache.detached(snapshot.contents.items)
            return Store, (whole, None, self.jobs)
        return Store, ()

    def check_model_file(self, snapshot: Snapshot) -> None:
        """A change must not overwrite a model that someone put there by hand."""
        if self.model_on_disk() not in (None, snapshot.model_hash):
            raise ModelError(
                "The model file is not the one that this store built. Move it away, and the next "
                "change writes the store's own again."
            )

    def model_on_disk(self) -> str | None:
        """The hash of the bound folder's model file, if there is one."""
        file = self.folder and self.folder.path / MODEL_FILE
        return sha256(file.read_bytes()).hexdigest() if file and file.exists() else None

    def _receipt_files(self, snapshot: Snapshot) -> dict[str, bytes]:
        files = {}
        for name, held in snapshot.receipts.items():
            if held is None:
                assert self.folder is not None
                held = self.folder.receipt(name)
            files[name] = held
        return files

    def _read(self, folder: Folder) -> Snapshot:
        if (state := folder.state()) is None:
            raise _no_store(folder)
        try:
            contents = msgspec.json.decode(state.contents, type=Contents)
        except msgspec.DecodeError as error:
            raise ModelError(f"The store {folder.store} is damaged ({error}).") from error
        cache = (
            self.snapshot.cache.in_folder(folder.store) if self.snapshot else Cache(folder.store)
        )
        cache.keep(contents.items)
        specification = Specification.described_by(contents.settings, self.jobs)
        snapshot = Snapshot(
            contents, specification, cache, state.model, head=state.head, format=state.format
        )
        snapshot.strays = folder.receipts_besides([*state.receipts, *state.retired])
        if state.format == 1:
            unlisted = {name: folder.receipt(name) for name in snapshot.strays}
            snapshot.strays = strays_among(unlisted, snapshot)
        snapshot.receipts = dict.fromkeys([*state.receipts, *snapshot.strays])
        return snapshot


def _write(snapshot: Snapshot, model: bytes, folder: Folder) -> None:
    items, receipts = snapshot.contents.items, snapshot.receipts
    state = State(
        format=snapshot.format,
        model=sha256(model).hexdigest(),
        items=items,
        receipts=list(receipts),
        contents=msgspec.Raw(msgspec.json.encode(snapshot.contents)),
        head=None if snapshot.strays else snapshot.head,
        retired=folder.receipts_besides(receipts),
    )
    with folder.committing(state, model):
        for name in items:
            snapshot.cache.write(name, folder.store)
        for name, receipt in receipts.items():
            if receipt:
                with replacing(folder.store / name) as file:
                    file.write(receipt)


def _no_store(folder: Folder) -> ModelError:
    if not (folder.path.is_file() or (folder.path / MODEL_FILE).exists()):
        return ModelError(f"{folder.path} holds no model.")
    return ModelError(
        f"The model in {folder.path} has no store of rows, so it can neither forget nor take new "
        "ones. Train one that has: qtriage train DATA --shards 5 -o MODEL."
    )
