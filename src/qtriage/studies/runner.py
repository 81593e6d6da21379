"""The runner of every study: named runs on one-thread workers, each saved as it finishes."""

import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from hashlib import blake2b
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

import msgspec
import numpy as np
import polars as pl
from sklearn.base import BaseEstimator

from qtriage.files import replacing
from qtriage.toolchain import local_toolchain
from qtriage.workers import run_calls

Result = TypeVar("Result")


@dataclass(frozen=True)
class Study:
    """Where a study keeps its runs, and the settings that all studies have."""

    folder: Path
    quick: bool = False
    """Toy sizes. Each study chooses its own, and its report says so."""
    seed: int = 0
    jobs: int | None = None
    tell: Callable[[str], None] = lambda line: None

    def run(self, runs: Mapping[str, partial[Result]]) -> dict[str, Result]:
        """Each run's result, from the folder if the same call has finished there before.

        A run is a module-level function with its arguments. They are all that it may read, since
        they are its key. Its return annotation names a type that msgspec can save as JSON.
        """
        (self.folder / "runs").mkdir(parents=True, exist_ok=True)
        keys = _Keys()
        paths = {name: self._path(name, keys.of(call)) for name, call in runs.items()}
        saved = {name: _load(paths[name], call) for name, call in runs.items()}
        pending = [name for name in runs if saved[name] is None]
        done = len(runs) - len(pending)
        self.tell(f"Runs to do: {len(pending):,}. Finished earlier: {done:,}.")
        for position, result in run_calls((runs[name] for name in pending), self.jobs):
            name = pending[position]
            with replacing(paths[name]) as file:
                file.write(msgspec.json.encode(result, enc_hook=_number))
            saved[name], done = _decode(paths[name], runs[name]), done + 1
            self.tell(f"[{done}/{len(runs)}] {name}")
        return {name: result for name, result in saved.items() if result is not None}

    def _path(self, name: str, key: str) -> Path:
        slug = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:80]
        return self.folder / "runs" / f"{slug}.{key}.json"


@dataclass
class Clock:
    seconds: float = 0.0


@contextmanager
def cpu_clock() -> Iterator[Clock]:
    """The CPU time of a block. In a one-thread worker, it is the time on an otherwise idle core."""
    clock, start = Clock(), time.process_time()
    yield clock
    clock.seconds = time.process_time() - start


class _Keys:
    """Hashes of calls. Runs share their tables, so each table is read once."""

    def __init__(self) -> None:
        self._tables: dict[int, str] = {}

    def of(self, call: partial[Any]) -> str:
        described = local_toolchain()["qtriage"], call.func, call.args, call.keywords
        return _hash(msgspec.msgpack.encode(described, enc_hook=self._plain, order="deterministic"))

    def _plain(self, value: Any) -> object:
        if isinstance(value, pl.DataFrame | pl.Series):
            if id(value) not in self._tables:
                frame = pl.DataFrame(value)
                self._tables[id(value)] = _hash(f"{frame.schema}{frame.write_ndjson()}".encode())
            return self._tables[id(value)]
        if isinstance(value, np.ndarray | np.generic):
            return value.tolist()
        if isinstance(value, BaseEstimator):
            settings = value.get_params(deep=False).items()
            return type(value).__name__, {name: v for name, v in settings if v is not None}
        if isinstance(value, Path):
            files = sorted([value, *value.rglob("*")]) if value.exists() else []
            stamps = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
            return str(value), stamps
        return f"{value.__module__}.{value.__qualname__}"


def _load(path: Path, call: partial[Result]) -> Result | None:
    try:
        return _decode(path, call)
    except (FileNotFoundError, msgspec.DecodeError):
        return None


def _decode(path: Path, call: partial[Result]) -> Result:
    result: Result = msgspec.json.decode(
        path.read_bytes(), type=get_type_hints(call.func)["return"]
    )
    return result


def _number(value: np.generic) -> object:
    return value.item()


def _hash(content: bytes) -> str:
    return blake2b(content, digest_size=12).hexdigest()
