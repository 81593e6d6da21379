"""The training rows nearest to each row: from a sharded model's store, or from their files."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from qtriage.analyst.inputs import model_of, tables_of
from qtriage.analyst.rows import Batches, Naming, for_naming
from qtriage.data.roles import ColumnChoice, assign_roles, find_id, find_target
from qtriage.decision.distance import Space, several_nearest
from qtriage.docstrings import with_shared_parameters
from qtriage.errors import DataError, SettingsError
from qtriage.escaping import as_text
from qtriage.forgetting.lookup import are_forgotten, stored_rows
from qtriage.forgetting.store import Store
from qtriage.models.model import Model
from qtriage.pipeline.scoring import parts, readable_features
from qtriage.readers import PROBLEM, ReadOptions, Table
from qtriage.readers.side.worksheet import PLACE

NEIGHBOURS, MOST_NEIGHBOURS = 5, 100
_ROWS_AT_ONCE, _KNOWN_AT_ONCE = 32_768, 16_384
_COLUMNS = ["rank", "neighbour", "label", "distance"]


class Known(NamedTuple):
    """Some training rows."""

    names: pl.Series
    labels: pl.Series
    features: pl.DataFrame


Source = Callable[[], Iterable[Known]]
"""It is read once for each block of rows, so that neither side is ever held whole."""


@with_shared_parameters
def similar(
    model: Any, data: Any, *, within: Any = None, top: int = NEIGHBOURS, **options: Any
) -> pl.DataFrame:
    """Find the training rows that are nearest to each row.

    Parameters
    ----------
    $model
    $data
    within : paths, data frame or Dataset, optional
        The training rows, to which the options that give labels then apply. A model holds none,
        so only a sharded one, which has a store, can do without. A forgotten row is never listed.
    top : int, default 5
        The neighbours of each row, up to 100.
    $options

    Returns
    -------
    polars.DataFrame
        A line for each row and neighbour.
        A line names its row by its id or, lacking one, in ``row``, which counts from 1.

        - ``rank``: 1 for the nearest.
        - ``neighbour``: its id or, lacking one, its number in ``within``.
        - ``label``: its class.
        - ``distance``: 0 for equal rows, and about 1.4 for rows with nothing in common.

    Examples
    --------
    >>> import polars as pl
    >>> import qtriage
    >>> flows = pl.DataFrame({"duration": [at / 100 + 30 * (at % 2) for at in range(100)]})
    >>> labels = ["scan", "benign"] * 50
    >>> model = qtriage.DQNClassifier().fit(flows, labels)
    >>> known = flows.with_columns(label=pl.Series(labels))
    >>> found = qtriage.similar(model, pl.DataFrame({"duration": [0.04]}), within=known, top=1)
    >>> found.select("neighbour", "label").row(0)
    (5, 'scan')
    """
    trained, reading = model_of(model), ReadOptions(**options)
    store = Store.at(Path(model)) if isinstance(model, str | PathLike) else model._store
    source = source_of(trained, store, within, reading)
    batches = rows_to_match(trained, data, reading)
    return pl.concat(neighbours(trained, batches, source, top))


def rows_to_match(model: Model, data: Any, reading: ReadOptions) -> Batches:
    """The options that give labels are meant for the training rows."""
    reading = replace(
        for_naming(reading), labels=None, label_rules=None, label_map=None, target=None
    )
    reading = reading if reading.meta else replace(reading, on=None)
    return Batches(model, tables_of(model, data, reading), Naming(model, reading, _COLUMNS))


def source_of(model: Model, store: Store | None, within: Any, reading: ReadOptions) -> Source:
    if store and not (store.folder.has_store() if store.folder else store.snapshot):
        store = None
    if within is not None:
        return lambda: _given_rows(model, store, within, reading)
    if store is None:
        raise SettingsError(
            "A model holds no training row, and this one has no store. Give its rows with --in "
            "(in Python, `within`)."
        )
    return lambda: map(Known._make, stored_rows(store, _KNOWN_AT_ONCE))


def neighbours(model: Model, batches: Batches, source: Source, top: int) -> Iterator[pl.DataFrame]:
    """The lines of the output, a block at a time, in the order of the rows."""
    if not 1 <= top <= MOST_NEIGHBOURS:
        raise SettingsError(f"--top is from 1 to {MOST_NEIGHBOURS}, not {top}.")
    space = model.novelties()[0].space
    for names, points in _blocks(
        batches, space, _ROWS_AT_ONCE * NEIGHBOURS // max(top, NEIGHBOURS)
    ):
        yield _nearest_lines(names.drop(PLACE), points, source(), space, top)


def _blocks(batches: Batches, space: Space, size: int) -> Iterator[tuple[pl.DataFrame, np.ndarray]]:
    names: list[pl.DataFrame] = []
    points: list[np.ndarray] = []
    for batch in batches:
        for first in range(0, batch.names.height, size):
            if sum(map(len, names)) >= size:
                yield pl.concat(names), np.concatenate(points)
                names, points = [], []
            names.append(batch.names.slice(first, size))
            points.append(space.points(batch.features.slice(first, size)))
    yield pl.concat(names), np.concatenate(points)


def _nearest_lines(
    names: pl.DataFrame, points: np.ndarray, known: Iterable[Known], space: Space, top: int
) -> pl.DataFrame:
    found: list[pl.DataFrame] = []
    for neighbour_names, labels, features in known:
        numbers, distances = several_nearest(points, space.points(features), top)
        lines = {
            "at": np.arange(len(points)).repeat(numbers.shape[1]),
            "neighbour": neighbour_names.gather(numbers.ravel()),
            "label": labels.gather(numbers.ravel()),
            "distance": distances.ravel().astype(np.float64).round(4),
        }
        best = pl.concat([*found, pl.DataFrame(lines)]).sort("at", "distance", maintain_order=True)
        best = best.with_columns(rank=pl.int_range(pl.len()).over("at") + 1)
        best = best.filter(pl.col("rank") <= top)
        found = [best.drop("rank")]
    if not found:
        raise DataError("There is no training row to compare with.")
    return names[best["at"]].hstack(best[_COLUMNS])


def _given_rows(
    model: Model, store: Store | None, data: Any, reading: ReadOptions
) -> Iterator[Known]:
    """Without those that the model's store has forgotten, which the files may still have."""
    origin, rows = model.origin, 0
    reading = replace(
        reading, keep_bad_rows=True, label_map=reading.label_map or origin.label_map or None
    )
    for table in tables_of(model, data, reading, with_labels=True):
        for part in parts(table, _KNOWN_AT_ONCE):
            numbers = pl.int_range(rows + 1, rows + part.cells.height + 1, eager=True)
            rows += part.cells.height
            if PROBLEM in part.cells.columns:
                numbers = numbers.filter(part.cells[PROBLEM].is_null())
            if len(numbers) and len((known := _known(model, store, part, numbers, reading)).names):
                yield known


def _known(
    model: Model, store: Store | None, table: Table, numbers: pl.Series, reading: ReadOptions
) -> Known:
    target = find_target(table, reading.target, model.origin.target)
    roles = replace(reading, target=target, id=find_id(table, reading.id, model.origin.id))
    rows = assign_roles(table, roles, ColumnChoice(), model.class_names.to_list())
    kept = ~are_forgotten(store, rows) if store else np.ones(len(numbers), bool)
    names = numbers if rows.ids is None else as_text(rows.ids)
    features = readable_features(model, table).features
    return Known(
        names.filter(kept), rows.labels.cast(pl.String).filter(kept), features.filter(kept)
    )
