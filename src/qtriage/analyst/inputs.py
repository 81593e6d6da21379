"""What Python's callers pass for the command's MODEL and DATA."""

from collections.abc import Iterator
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
import polars as pl

from qtriage.data.dataset import Dataset, Features
from qtriage.data.sources import are_paths, frame_table, recognised
from qtriage.errors import DataError, SettingsError
from qtriage.models.file import read_model
from qtriage.models.model import Model
from qtriage.pipeline.scoring import batches_for, parts, reading_for
from qtriage.readers import ReadOptions, Table, concatenate, read_table
from qtriage.readers.names import match_names
from qtriage.readers.side import with_side_files
from qtriage.readers.side.label_map import with_label_map
from qtriage.readers.side.labels import labelled
from qtriage.schema.frames import as_series


def model_of(model: Any) -> Model:
    """From a folder, or from a fitted estimator."""
    if isinstance(model, str | PathLike):
        return read_model(model)
    fitted = getattr(model, "model_", None)
    if not isinstance(fitted, Model):
        raise SettingsError("The model is a fitted qtriage estimator, or the folder of one.")
    return fitted


def read_as(data: Any) -> Table | None:
    """What `read` knew of this data, if it comes from there."""
    X = data.X if isinstance(data, Dataset) else data
    return X.read_as if isinstance(X, Features) else None


def labelled_table(data: Any, y: Any, reading: ReadOptions, model: Model | None = None) -> Table:
    """The whole of the data, with `y` as its labels if that is given."""
    reading = reading_for(model, reading) if model else reading
    if y is None and isinstance(data, Dataset) and not (reading.labels or reading.label_rules):
        y = data.y
    unmapped = reading if y is None else replace(reading, label_map=None)
    if are_paths(data):
        table = read_table(data, unmapped)
    else:
        table = concatenate(_tables_in(data, unmapped, model, with_index=y is None or bool(model)))
    if y is None:
        return table
    named = replace(reading, target=reading.target or table.target)
    table = labelled(table, column_for(table, y, "y"), named, source=None)
    if reading.label_map:
        return concatenate(with_label_map(iter([table]), reading.label_map, table.target))
    return table


def column_for(table: Table, values: Any, name: str) -> pl.Series:
    """The argument `name`, which has a value for each row."""
    if np.isscalar(values) or len(getattr(values, "shape", ())) > 1:
        raise DataError(f"{name} must be one column, with a value for each row.")
    column = as_series(values)
    if len(column) != table.cells.height:
        raise DataError(
            f"The data has {table.cells.height:,} rows, but {name} has {len(column):,}."
        )
    return column


def tables_of(
    model: Model, data: Any, reading: ReadOptions, with_labels: bool = False
) -> Iterator[Table]:
    """From paths, a frame or the result of `read`, in batches."""
    if are_paths(data):
        return batches_for(model, data, reading)
    tables = _tables_in(data, reading_for(model, reading), model)
    if with_labels and isinstance(data, Dataset) and data.y is not None:
        named = replace(reading, target=reading.target or model.origin.target)
        tables = iter([labelled(concatenate(tables), data.y, named, source=None)])
    return (part for table in tables for part in parts(table, model.rows_at_once))


def _tables_in(
    data: Any, reading: ReadOptions, model: Model | None, with_index: bool = True
) -> Iterator[Table]:
    if earlier := read_as(data):
        table = _as_it_was_read(data, earlier)
    else:
        table = _as_table(data, reading, model, with_index)
    return with_side_files(iter([table]), reading)


def _as_it_was_read(data: Dataset | Features, earlier: Table) -> Table:
    columns = [*data.X, *data.others] if isinstance(data, Dataset) else data.get_columns()
    given = {column.name: column for column in columns}
    return replace(
        earlier,
        cells=pl.DataFrame([given[name] for name in earlier.cells.columns if name in given]),
        id=earlier.id if earlier.id in given else None,
        carried=tuple(name for name in earlier.carried if name in given),
        notes=data.notes if isinstance(data, Dataset) else (),
        labels=pl.Series(),
        written_labels=None,
        ids=None,
    )


def _as_table(data: Any, reading: ReadOptions, model: Model | None, with_index: bool) -> Table:
    """An array or a sparse matrix has the model's columns, in their order."""
    from qtriage.estimators.inputs import has_names, sparse_width, to_cells  # Slow to import.

    if isinstance(data, Dataset):
        data = pl.DataFrame([*data.X, *data.others])
    features = model.schema.columns if model else {}
    if has_names(data):
        plain = frame_table(data, with_index)
        table = recognised(plain, reading)
        before, after = (len(match_names(features, t.cells.columns)) for t in (plain, table))
        # A model that was fitted on the frame itself knows its columns, and not a layout's.
        return plain if before > after else table
    columns = list(model.origin.inputs or features) if model else []
    is_sparse = sparse_width(columns) is not None if model else None
    only_calls = len(columns) == 1 and "calls" in features.values()
    cells = to_cells(data, is_sparse, only_calls or None)
    if sparse_width(cells.columns):
        return Table(cells, kinds={cells.columns[0]: "sparse"}, guard=False)
    if cells.width == len(columns):
        cells = cells.rename(dict(zip(cells.columns, columns, strict=True)))
    return Table(cells, guard=False)
