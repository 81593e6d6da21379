"""A sharded model with its rows: the state that forget and add change, and that audit checks."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any, cast

import msgspec
import numpy as np

from qtriage.decision.point import OperatingPoint
from qtriage.errors import ModelError
from qtriage.files import replacing
from qtriage.learners.described import learner_for
from qtriage.learners.examples import Progress
from qtriage.learners.sharded import ShardedLearner
from qtriage.models.file import MODEL_FILE, to_bytes
from qtriage.models.model import Model
from qtriage.store.building import Build
from qtriage.store.folder import FORMAT_VERSION, RECEIPTS, Folder, State
from qtriage.store.layout import Layout
from qtriage.store.plan import Plan, make_plan
from qtriage.store.receipts import Receipt
from qtriage.store.rows import Batch, StoredRows, placed
from qtriage.store.shelf import Shelf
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
    """One piece for each part."""
    pieces: list[str]

    @property
    def items(self) -> list[str]:
        return [*self.parts, *self.feature_hashes, *self.pieces]


@dataclass
class Snapshot:
    """One version of the model and its rows."""

    contents: Contents
    learner: ShardedLearner
    shelf: Shelf
    model_hash: str | None
    """None for a model that cannot be saved."""
    receipts: dict[str, Receipt | None] = field(default_factory=dict)
    """By file name. None stands for one that is on disk and has not been read."""

    def rows(self) -> StoredRows:
        return StoredRows.open(self.shelf, self.contents.parts)

    def feature_hashes(self) -> np.ndarray:
        names = self.contents.feature_hashes
        return np.concatenate([self.shelf.piece(name, np.ndarray) for name in names])


def plan_build(
    rows: StoredRows, kept: np.ndarray, learner: ShardedLearner, layout: Layout
) -> Build:
    return Build(make_plan(rows, kept, learner, layout, toolchain()), learner, toolchain())


def finish_build(build: Build, salt: str, progress: Progress | None) -> tuple[Snapshot, Model]:
    model, planned = build.model(progress), build.planned
    pieces = [planned.survey, *(name for chain in build.chains.values() for name in chain.values())]
    facts = model.settings, planned.layout, planned.plan, build.toolchain, salt
    contents = Contents(*facts, planned.rows.parts, build.feature_hashes(), pieces)
    planned.rows.shelf.keep(contents.items)
    return Snapshot(contents, build.learner, planned.rows.shelf, _hash(model)), model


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
        learner: ShardedLearner,
        batch: Batch,
        layout: Layout,
        progress: Progress | None = None,
        again: bool = False,
    ) -> tuple["Store", Model]:
        """Train from nothing. `layout` has been fitted to the batch.

        `again` is for the rows of a model, which forgetting may have left short of what its
        operating point asks.
        """
        point = OperatingPoint() if again else learner.point
        arriving = placed(batch.identified(layout), learner.sharding, layout)
        rows = StoredRows(Shelf(), [], []).joined_by(arriving)
        build = plan_build(rows, np.arange(len(arriving)), learner, layout)
        point.check(build.planned.plan.classes)
        snapshot, model = finish_build(build, secrets.token_hex(32), progress)
        point.check_kept(model.policy)
        return cls(snapshot, jobs=learner.jobs), model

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
            self.snapshot.learner = msgspec.structs.replace(self.snapshot.learner, jobs=self.jobs)
            try:
                yield self.snapshot
            finally:
                self.snapshot.shelf.keep(self.snapshot.contents.items)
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
        snapshot.shelf.folder, self.folder = target.store, target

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
        shelf = Shelf(folder.store, self.snapshot.shelf.held if self.snapshot else {})
        shelf.keep(contents.items)
        learner = cast(ShardedLearner, learner_for(contents.settings, self.jobs))
        return Snapshot(contents, learner, shelf, state.model, dict.fromkeys(state.receipts))


def _write(snapshot: Snapshot, model: bytes, folder: Folder) -> None:
    items, receipts = snapshot.contents.items, snapshot.receipts
    contents = msgspec.Raw(msgspec.json.encode(snapshot.contents))
    state = State(FORMAT_VERSION, sha256(model).hexdigest(), items, list(receipts), contents)
    with folder.committing(state, model):
        for name in items:
            snapshot.shelf.write(name, folder.store)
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
