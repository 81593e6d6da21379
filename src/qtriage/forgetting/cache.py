"""Rows and artifacts under names that follow from their content, in memory and in a folder.

A name never changes its meaning, so whatever is held in memory stays true.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from hashlib import blake2b
from io import BytesIO
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import polars as pl

from qtriage.errors import ModelError
from qtriage.files import replacing
from qtriage.models.file import from_bytes, to_bytes

Artifact = TypeVar("Artifact")
Columns = tuple[tuple[str, pl.DataType], ...]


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

    def part(self, name: str) -> pl.DataFrame:
        if name not in self.held:
            self.held[name] = self.scan([name], pl.all())[0]
        part: pl.DataFrame = self.held[name]
        return part

    def scan(self, names: list[str], columns: pl.Expr) -> list[pl.DataFrame]:
        """Some columns of several parts, without reading the others from disk."""
        try:
            return pl.collect_all([self._lazy(name).select(columns) for name in names])
        except pl.exceptions.PolarsError as error:
            raise ModelError(f"The rows in {self.folder} are damaged ({error}).") from error

    def columns(self, name: str) -> Columns:
        if name not in self._columns:
            self._columns[name] = tuple(self._lazy(name).collect_schema().items())
        return self._columns[name]

    def keep(self, names: Collection[str]) -> None:
        self.held = {name: self.held[name] for name in names if name in self.held}
        self.files = {name: self.files[name] for name in names if name in self.files}
        self._columns = {name: self._columns[name] for name in names if name in self._columns}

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
                file.write(_parquet(item))
            else:
                file.write(self._bytes(name) if item is None else to_bytes(item))

    def __reduce__(self) -> tuple[Any, ...]:
        parts = {name: item for name, item in self.held.items() if isinstance(item, pl.DataFrame)}
        packed = {name: _parquet(parts[name]) for name in parts}
        return _unpacked, (self.folder, self.held | packed, self.files)

    def _bytes(self, name: str) -> bytes:
        return self.files.get(name) or self._path(name).read_bytes()

    def _lazy(self, name: str) -> pl.LazyFrame:
        if name not in self.held:
            return pl.scan_parquet(self._path(name), glob=False, hive_partitioning=False)
        return self.part(name).lazy()

    def _path(self, name: str) -> Path:
        if self.folder is None or name not in self:
            raise ModelError(f"The store {self.folder} is damaged: {name} is missing.")
        return self.folder / name


def _parquet(rows: pl.DataFrame) -> bytes:
    """Parquet holds the values alone. Arrow's buffers keep the text of rows that have gone."""
    file = BytesIO()
    rows.write_parquet(file, compression="lz4", statistics=False)
    return file.getvalue()


def _unpacked(folder: Path | None, held: dict[str, Any], files: dict[str, bytes]) -> Cache:
    parts = {name: pl.read_parquet(item) for name, item in held.items() if isinstance(item, bytes)}
    return Cache(folder, held | parts, files)
