"""What a format provides. Each one's module defines a `FORMAT`, which `formats.py` lists."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from qtriage.errors import DataError
from qtriage.readers.options import ReadOptions
from qtriage.readers.source import Source
from qtriage.readers.table import Table


@dataclass(frozen=True)
class Samples:
    """How a whole file becomes one row."""

    record: Callable[[Source, ReadOptions], dict[str, Any]]
    columns: Callable[[ReadOptions], Mapping[str, pl.DataType]]
    """The same for every batch, whatever its records hold."""
    is_one: Callable[[Source], bool] = lambda source: True
    """Whether this file is one sample, where the format also has tables."""
    claims: Callable[[Source], bool] = lambda source: False
    """Whether a file that lies among such samples is read as one without being recognised."""


@dataclass(frozen=True)
class Format:
    """A format has tables, which `read` yields in batches, or `samples`, or both."""

    name: str
    recognises: Callable[[Source, ReadOptions], bool]
    """It may look at `source.start()` and `source.head()`, which consume nothing."""
    read: Callable[[Source, ReadOptions], Iterator[Table]] | None = None
    samples: Samples | None = None
    describe: Callable[[Table, ReadOptions], Table | None] = lambda table, options: None
    """The table with its columns' roles if they are this format's, however they were saved."""
    aliases: tuple[str, ...] = ()
    """Other values of `--format` that choose it."""

    def is_sample(self, source: Source) -> bool:
        return self.samples is not None and self.samples.is_one(source)

    def tables(self, source: Source, options: ReadOptions) -> Iterator[Table]:
        if self.read is None:
            raise DataError(f"{source.name}: is one sample, and cannot be read beside tables")
        return self.read(source, options)
