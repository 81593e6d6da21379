"""Every labelled row of files of any size, a batch at a time, with roles that all rows decide."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from qtriage.data.roles import (
    ColumnChoice,
    assign_roles,
    find_id,
    find_target,
    for_training,
    labelled_numbers,
)
from qtriage.data.sampling import class_sample
from qtriage.data.spill import Kept, Spill, Spilled, frame_rows, loaded
from qtriage.encoders.tokens import factorise
from qtriage.readers import PROBLEM, Paths, ReadOptions, Table, concatenate, limits, read_batches
from qtriage.schema.identifiers import is_named_id


class Batches(NamedTuple):
    tables: Iterator[Table]
    """They have the same columns, types and roles, and can be gone through once."""
    spill: Spill


class _Batch(NamedTuple):
    header: Table
    """With one row of nulls, since `concatenate` passes over a table without rows."""
    cells: Kept
    height: int


def read_all_rows(
    paths: Paths, reading: ReadOptions, choice: ColumnChoice, spill: Spill
) -> tuple[Table, Batches | None]:
    """The labelled rows or, if they are too many to hold, a weighted sample and all in batches."""
    batches = [
        _Batch(
            replace(table, cells=table.cells.clear(min(1, table.cells.height))),
            spill.keep(table.cells),
            table.cells.height,
        )
        for table in _gathered(read_batches(paths, reading))
    ]
    if not any(isinstance(batch.cells, Spilled) for batch in batches):
        whole = concatenate(replace(batch.header, cells=loaded(batch.cells)) for batch in batches)
        return for_training(assign_roles(whole, reading, choice)), None

    header = concatenate(batch.header for batch in batches)
    header = replace(header, cells=header.cells.clear(1))
    batches = [batch for batch in batches if batch.height]
    outline = _outline(header, batches, reading)
    with_roles = assign_roles(outline, reading, choice)
    table, numbers = for_training(with_roles), labelled_numbers(outline, with_roles)

    sample, weights = _sample(table)
    few = pl.concat(_rows(header, list(batches), numbers[sample]))
    sampled = replace(table.take(sample), cells=few[table.cells.columns], weights=weights)
    tables = _filled(table, _rows(header, batches, numbers))
    return replace(sampled, sampled=True), Batches(tables, spill)


def _gathered(tables: Iterable[Table]) -> Iterator[Table]:
    """Fewer and larger ones."""
    waiting: list[Table] = []
    rows = 0
    for table in tables:
        waiting.append(table)
        rows += table.cells.height
        if rows >= frame_rows(table.cells.width):
            yield concatenate(waiting)
            waiting, rows = [], 0
    if waiting:
        yield concatenate(waiting)


def _outline(header: Table, batches: list[_Batch], reading: ReadOptions) -> Table:
    """All rows. The columns that can decide no role are null, and so take no memory."""
    names, height = header.cells.columns, sum(batch.height for batch in batches)
    filled = sum(batch.height * batch.header.cells.width for batch in batches)
    limits.check_filled("the data", height, len(names), filled)
    roles = {PROBLEM, find_target(header, reading.target), find_id(header, reading.id)}
    deciding = [name for name in names if name in roles or is_named_id(name)] or names[:1]
    narrow, frames = replace(header, cells=header.cells[deciding]), []
    for batch in batches:
        own = [name for name in deciding if name in batch.header.cells] or None
        frames.append(_under(narrow, loaded(batch.cells, own))[deciding])
    cells, nulls = pl.concat(frames), pl.repeat(None, height, eager=True)
    columns = [cells[name] if name in cells else nulls.alias(name) for name in names]
    return replace(header, cells=pl.DataFrame(columns))


def _under(header: Table, cells: pl.DataFrame) -> pl.DataFrame:
    return concatenate([header, replace(header, cells=cells)]).cells[1:]


def _sample(table: Table) -> tuple[np.ndarray, np.ndarray]:
    """Ascending row numbers, and their weights."""
    order = np.random.default_rng(0).permutation(table.cells.height)
    labels, budget = factorise(table.labels)[1][order], frame_rows(table.cells.width) // 4
    kept, weights = class_sample(labels, np.ones(len(order)), budget)
    ascending = np.argsort(order[kept])
    return order[kept][ascending], weights[ascending]


def _rows(header: Table, batches: list[_Batch], numbers: np.ndarray) -> Iterator[pl.DataFrame]:
    """The cells of the rows with these ascending numbers. It empties `batches` as it goes."""
    start = 0
    while batches:
        _, kept, height = batches.pop(0)
        first, last = np.searchsorted(numbers, [start, start + height])
        cells = _under(header, loaded(kept))
        del kept  # Its room is free for whatever is made of these cells.
        if first < last:
            yield cells if last - first == height else cells[numbers[first:last] - start]
        start += height


def _filled(outline: Table, frames: Iterator[pl.DataFrame]) -> Iterator[Table]:
    start = 0
    for cells in frames:
        rows = outline.take(np.arange(start, start + cells.height))
        yield replace(rows, cells=cells[outline.cells.columns])
        start += cells.height
