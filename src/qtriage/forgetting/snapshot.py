"""One version of a sharded model and its rows."""

from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any

import msgspec
import numpy as np
import polars as pl

from qtriage.errors import ModelError
from qtriage.forgetting.building import Build
from qtriage.forgetting.cache import Cache, artifact_name, part_name
from qtriage.forgetting.folder import FORMAT_VERSION
from qtriage.forgetting.layout import Layout
from qtriage.forgetting.plan import Plan
from qtriage.forgetting.rows import FINGERPRINT, StoredRows, own_columns
from qtriage.models.file import to_bytes
from qtriage.models.model import Model
from qtriage.models.specification import Specification
from qtriage.progress import Progress
from qtriage.toolchain import Toolchain
from qtriage.workers import toolchain


class LastAdd(msgspec.Struct, frozen=True):
    """What `undo` needs. An erasure writes it anew, without the rows that it erases."""

    added: str
    """The artifact with the serials of the rows that came."""
    replaced: list[str]
    """The part with the rows that gave way, if there are any."""
    layout: Layout
    """That of those rows."""

    @classmethod
    def of(
        cls, added: np.ndarray, replaced: pl.DataFrame, layout: Layout, cache: Cache
    ) -> "LastAdd":
        name = artifact_name("added", int(np.bitwise_xor.reduce(added)))
        cache.held[name], parts, replaced = added, [], layout.trimmed(replaced)
        if len(replaced):
            parts.append(part_name("replaced", replaced.select(FINGERPRINT).item()))
            cache.held[parts[0]] = replaced
        return cls(name, parts, layout.within(own_columns(replaced)))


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
    last_add: LastAdd | None = None

    @property
    def items(self) -> list[str]:
        for_undo = [self.last_add.added, *self.last_add.replaced] if self.last_add else []
        return [*self.parts, *self.feature_hashes, *self.artifacts, *for_undo]


@dataclass
class Snapshot:
    contents: Contents
    specification: Specification
    cache: Cache
    model_hash: str | None
    """None for a model that cannot be saved."""
    receipts: dict[str, bytes | None] = field(default_factory=dict)
    """By file name, oldest first. None stands for one that is on disk and has not been read."""
    head: str | None = None
    """The SHA-256 of the last receipt that the state knows of."""
    strays: list[str] = field(default_factory=list)
    """The receipts that are later than the state, as when a backup was copied over the folder."""
    format: int = FORMAT_VERSION
    model: Model | None = None
    """Where it was trained in this process."""
    file: bytes | None = None
    """The model's bytes, until they are committed, or in a copy that has no folder."""

    def rows(self) -> StoredRows:
        return StoredRows.open(self.cache, self.contents.parts)

    def and_replaced(self, rows: StoredRows) -> StoredRows:
        """The model's rows, and after them those that `undo` would bring back."""
        if not (parts := self.contents.last_add and self.contents.last_add.replaced):
            return rows
        indexes = StoredRows.open(self.cache, parts).indexes
        return StoredRows(self.cache, rows.parts + parts, rows.indexes + indexes)

    def feature_hashes(self) -> np.ndarray:
        names = self.contents.feature_hashes
        return np.concatenate([self.cache.artifact(name, np.ndarray) for name in names])


def finish_build(
    build: Build, salt: str, progress: Progress | None, last_add: LastAdd | None = None
) -> tuple[Snapshot, Model]:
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
        last_add=last_add,
    )
    snapshot = Snapshot(contents, build.specification, planned.rows.cache, None, model=model)
    with suppress(ModelError):  # Another library's classifier lives in memory alone.
        snapshot.file = to_bytes(model)
        snapshot.model_hash = sha256(snapshot.file).hexdigest()
    return snapshot, model
