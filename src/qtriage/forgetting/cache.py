"""Rows and artifacts under names that follow from their content, in memory and in a folder.

A name never changes its meaning, so whatever is held in memory stays true.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from hashlib import blake2b
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec
import polars as pl

from qtriage.data.spill import Kept, Spill, Spilled, loaded, to_parquet
from qtriage.errors import ModelError
from qtriage.files import replacing
from qtriage.models.file import from_bytes, to_bytes

Artifact = TypeVar("Artifact")


class Columns(NamedTuple):
    header: pl.DataFrame
    key: bytes
    """Stands for the names and types, which Python is slow to compare one by one."""

    @classmethod
    def of(cls, rows: pl.DataFrame) -> "Columns":
        header = rows.clear()
        return cls(header, blake2b(header.write_ipc(None).getvalue()).digest())


def part_name(*content: object) -> str:
    return f"rows-{_digest(content)}.parquet"


def artifact_name(*read: object) -> str:
    """The name of an artifact, from everything that it reads."""
    return f"piece-{_digest(read)}.safetensors"


def _digest(content: object) -> str:
    return blake2b(msgspec.json.encode(content, enc_hook=repr), digest_size=16).hexdigest()


@dataclass
class Cache:
    folder: Path | None = None
    held: dict[str, Any] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)
    """In a copy that has no folder, the artifacts as they were saved."""
    spill: Spill | None = None
    """Without one, all rows that are read or made stay in memory."""
    _columns: dict[str, Columns] = field(default_factory=dict)

    def __contains__(self, name: str) -> bool:
        if name in self.held or name in self.files:
            return True
        return self.folder is not None and (self.folder / name).exists()

    def artifact(self, name: str, kind: type[Artifact]) -> Artifact:
        if name not in self.held:
            self.held[name] = from_bytes(
                self._bytes(name), kind, self.folder and self.folder / name
            )
        artifact: Artifact = self.held[name]
        return artifact

    def kept(self, rows: pl.DataFrame) -> Kept:
        return self.spill.keep(rows) if self.spill else rows

    def hold(self, name: str, rows: pl.DataFrame) -> None:
        self.held[name], self._columns[name] = self.kept(rows), Columns.of(rows)

    def part(self, name: str) -> pl.DataFrame:
        if name in self.held:
            return loaded(self.held[name])
        (part,) = self.scan([name], pl.all())
        if self.spill is None or self.spill.holds(part):
            self.held[name] = part
        return part

    @contextmanager
    def spilling(self, folder: Path | None) -> Iterator[None]:
        """After the block, what did not fit in memory is to be had from the store's folder."""
        self.spill = spill = Spill(folder)
        try:
            yield
        finally:
            self.spill = None
            self.held = {
                name: item for name, item in self.held.items() if not isinstance(item, Spilled)
            }
            spill.close()

    def scan(self, names: list[str], columns: pl.Expr) -> list[pl.DataFrame]:
        """Some columns of several parts, without reading the others from disk."""
        try:
            return pl.collect_all([self._lazy(name).select(columns) for name in names])
        except pl.exceptions.PolarsError as error:
            raise ModelError(f"The rows in {self.folder} are damaged ({error}).") from error

    def columns(self, name: str) -> Columns:
        if name not in self._columns:
            self._columns[name] = Columns.of(self._lazy(name).head(0).collect())
        return self._columns[name]

    def keep(self, names: Collection[str]) -> None:
        self.held = {name: self.held[name] for name in names if name in self.held}
        self.files = {name: self.files[name] for name in names if name in self.files}
        self._columns = {name: self._columns[name] for name in names if name in self._columns}

    def drop(self, names: Collection[str]) -> None:
        self.keep({*self.held, *self.files}.difference(names))

    def in_folder(self, folder: Path) -> "Cache":
        return Cache(folder, self.held, _columns=self._columns)

    def detached(self, names: Collection[str]) -> "Cache":
        """Those items, with no need of the folder."""
        parts = {name: self.part(name) for name in names if name.endswith(".parquet")}
        return Cache(None, parts, {name: self._bytes(name) for name in names if name not in parts})

    def write(self, name: str, folder: Path) -> None:
        """Put one item in `folder`, unless it is there already."""
        if (folder / name).exists():
            return
        item = self.held.get(name)
        with replacing(folder / name) as file:
            if isinstance(item, pl.DataFrame):
                file.write(to_parquet(item))
            elif isinstance(item, Spilled):
                file.write(item.parquet())
            else:
                file.write(self._bytes(name) if item is None else to_bytes(item))

    def __reduce__(self) -> tuple[Any, ...]:
        parts = {name: item for name, item in self.held.items() if isinstance(item, pl.DataFrame)}
        packed = {name: to_parquet(parts[name]) for name in parts}
        return _unpacked, (self.folder, self.held | packed, self.files)

    def _bytes(self, name: str) -> bytes:
        return self.files.get(name) or self._path(name).read_bytes()

    def _lazy(self, name: str) -> pl.LazyFrame:
        if name not in self.held:
            return pl.scan_parquet(self._path(name), glob=False, hive_partitioning=False)
        item: Kept = self.held[name]
        return pl.scan_parquet(item.parquet()) if isinstance(item, Spilled) else item.lazy()

    def _path(self, name: str) -> Path:
        if self.folder is None or name not in self:
            raise ModelError(f"The store {self.folder} is damaged: {name} is missing.")
        return self.folder / name


def _unpacked(folder: Path | None, held: dict[str, Any], files: dict[str, bytes]) -> Cache:
    parts = {name: pl.read_parquet(item) for name, item in held.items() if isinstance(item, bytes)}
    return Cache(folder, held | parts, files)
