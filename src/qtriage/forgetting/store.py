"""A sharded model with its rows: the state that forget and add change, and that audit checks."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from qtriage.errors import ModelError
from qtriage.files import MODEL_FILE, replacing
from qtriage.forgetting.building import Build
from qtriage.forgetting.cache import Cache
from qtriage.forgetting.folder import FORMAT_VERSION, RECEIPTS, Folder, State
from qtriage.forgetting.layout import Layout
from qtriage.forgetting.plan import Plan, make_plan
from qtriage.forgetting.receipts import Receipt
from qtriage.forgetting.rows import StoredRows, identified, placed
from qtriage.models.file import to_bytes
from qtriage.models.model import Model
from qtriage.models.sharded.training import sharding_of
from qtriage.models.specification import Specification
from qtriage.progress import Progress
from qtriage.readers import Table
from qtriage.toolchain import Toolchain
from qtriage.workers import toolchain


class Contents(msgspec.Struct, frozen=True):
    settings: dict[str, Any]
    layout: Layout
    plan: Plan
    toolchain: Toolchain
    salt: str
    parts: list[str]
    feature_hashes: list[str]
    """One artifact for each part."""
    artifacts: list[str] = msgspec.field(name="pieces")

    @property
    def items(self) -> list[str]:
        return [*self.parts, *self.feature_hashes, *self.artifacts]


@dataclass
class Snapshot:
    """One version of the model and its rows."""

    contents: Contents
    specification: Specification
    cache: Cache
    model_hash: str | None
    """None for a model that cannot be saved."""
    receipts: dict[str, Receipt | None] = field(default_factory=dict)
    """By file name. None stands for one that is on disk and has not been read."""

    def rows(self) -> StoredRows:
        return StoredRows.open(self.cache, self.contents.parts)

    def feature_hashes(self) -> np.ndarray:
        names = self.contents.feature_hashes
        return np.concatenate([self.cache.artifact(name, np.ndarray) for name in names])


def finish_build(build: Build, salt: str, progress: Progress | None) -> tuple[Snapshot, Model]:
    model, planned = build.model(progress), build.planned
    artifacts = [
        planned.schema_name,
        *(name for chain in build.chains.values() for name in chain.values()),
    ]
    contents = Contents(
        settings=model.settings,
        layout=planned.layout,
        plan=planned.plan,
        toolchain=toolchain(),
        salt=salt,
        parts=planned.rows.parts,
        feature_hashes=build.feature_hashes(),
        artifacts=artifacts,
    )
    planned.rows.cache.keep(contents.items)
    return Snapshot(contents, build.specification, planned.rows.cache, _hash(model)), model


def _hash(model: Model) -> str | None:
    try:
        return sha256(to_bytes(model)).hexdigest()
    except ModelError:
        return None


@dataclass
class Store:
    """In memory, or bound to a folder: then each change is committed there."""

    snapshot: Snapshot | None = None
    folder: Folder | None = None
    jobs: int | None = None
    recovered: bool = False
    """Whether opening the folder finished an interrupted change, since our own last one."""

    @classmethod
    def train(
        cls,
        specification: Specification,
        table: Table,
        layout: Layout,
        progress: Progress | None = None,
    ) -> tuple["Store", Model]:
        """Train from nothing."""
        arriving = placed(identified(table, layout), sharding_of(specification), layout)
        rows = StoredRows(Cache(), [], []).joined_by(arriving)
        build = Build(
            make_plan(rows, np.arange(len(arriving)), specification, layout), specification
        )
        snapshot, model = finish_build(build, secrets.token_hex(32), progress)
        return cls(snapshot, jobs=specification.learner.jobs), model

    @classmethod
    def at(cls, path: Path, jobs: int | None = None) -> "Store":
        """The store of the model at `path`. Nothing is read before it is needed."""
        path = path.parent if path.name == MODEL_FILE else path
        return cls(folder=Folder(path.absolute()), jobs=jobs)

    @contextmanager
    def opened(self) -> Iterator[Snapshot]:
        """The present version, which no other writer changes before the block ends."""
        if self.folder is None:
            assert self.snapshot is not None
            learner = replace(self.snapshot.specification.learner, jobs=self.jobs)
            self.snapshot.specification = replace(self.snapshot.specification, learner=learner)
            try:
                yield self.snapshot
            finally:
                self.snapshot.cache.keep(self.snapshot.contents.items)
            return
        if not self.folder.has_store():
            raise _no_store(self.folder)
        with self.folder.locked() as recovered:
            self.recovered |= recovered
            self.snapshot = self._read(self.folder)
            yield self.snapshot

    def layout(self) -> Layout:
        with self.opened() as snapshot:
            return snapshot.contents.layout

    def classes(self) -> list[str]:
        with self.opened() as snapshot:
            return list(map(str, snapshot.contents.plan.classes))

    def commit(self, snapshot: Snapshot, model: Model) -> None:
        """Inside `opened`: make this the present version."""
        if self.folder is not None:
            _write(snapshot, to_bytes(model), self.folder)
        self.snapshot, self.recovered = snapshot, False

    def save(self, model: Model, path: Path, replace: bool = False) -> None:
        """Write the model, its rows and its receipts to `path`, and bind to that folder."""
        data, target = to_bytes(model), Folder(path.absolute())
        with self.opened() as snapshot:
            if self.folder and path.exists() and self.folder.path.samefile(path):
                return
            if snapshot.model_hash != sha256(data).hexdigest():
                raise ModelError("The model's folder has changed since. Load it again.")
            snapshot.receipts = dict(self.receipts(snapshot))
            with target.locked():
                if not replace:
                    target.check_replaceable()
                _write(snapshot, data, target)
        snapshot.cache.folder, self.folder = target.store, target

    def receipts(self, snapshot: Snapshot) -> dict[str, Receipt]:
        """Oldest first."""
        return {name: held or self._receipt(name) for name, held in snapshot.receipts.items()}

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

    def _receipt(self, name: str) -> Receipt:
        assert self.folder is not None
        file = self.folder.path / RECEIPTS / name
        try:
            return msgspec.json.decode(file.read_bytes(), type=Receipt)
        except (msgspec.DecodeError, OSError) as error:
            message = f"The receipt {file} is missing or damaged, so the forgotten ids are unknown."
            raise ModelError(message) from error

    def _read(self, folder: Folder) -> Snapshot:
        if (state := folder.state()) is None:
            raise _no_store(folder)
        try:
            contents = msgspec.json.decode(state.contents, type=Contents)
        except msgspec.DecodeError as error:
            raise ModelError(f"The store {folder.store} is damaged ({error}).") from error
        cache = Cache(folder.store, self.snapshot.cache.held if self.snapshot else {})
        cache.keep(contents.items)
        specification = Specification.described_by(contents.settings, self.jobs)
        return Snapshot(contents, specification, cache, state.model, dict.fromkeys(state.receipts))


def _write(snapshot: Snapshot, model: bytes, folder: Folder) -> None:
    items, receipts = snapshot.contents.items, snapshot.receipts
    contents = msgspec.Raw(msgspec.json.encode(snapshot.contents))
    state = State(FORMAT_VERSION, sha256(model).hexdigest(), items, list(receipts), contents)
    with folder.committing(state, model):
        for name in items:
            snapshot.cache.write(name, folder.store)
        for name, receipt in receipts.items():
            if receipt:
                with replacing(folder.store / name) as file:
                    file.write(msgspec.json.format(msgspec.json.encode(receipt)))


def _no_store(folder: Folder) -> ModelError:
    if not (folder.path.is_file() or (folder.path / MODEL_FILE).exists()):
        return ModelError(f"{folder.path} holds no model.")
    return ModelError(
        f"The model in {folder.path} has no store of rows, so it can neither forget nor take new "
        "ones. Train one that has: qtriage train DATA --shards 5 -o MODEL."
    )
