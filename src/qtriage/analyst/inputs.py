"""What Python's callers pass for the command's MODEL and DATA."""

from collections.abc import Iterator
from dataclasses import replace
from os import PathLike
from typing import Any

import polars as pl

from qtriage.data.dataset import Dataset
from qtriage.errors import DataError, SettingsError
from qtriage.models.file import read_model
from qtriage.models.model import Model
from qtriage.pipeline.scoring import batches_for, parts
from qtriage.readers import ReadOptions, Table, concatenate, read_table
from qtriage.readers.roles import with_roles
from qtriage.readers.side import with_side_files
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


def labelled_table(data: Any, y: Any, reading: ReadOptions) -> Table:
    """The whole of the data, with `y` as its labels if that is given."""
    if _are_paths(data):
        table = read_table(data, reading)
    else:
        y = data.y if y is None and isinstance(data, Dataset) else y
        table = concatenate(_tables_in(data, reading))
    if y is None:
        return table
    labels = as_series(y)
    if len(labels) != table.cells.height:
        raise DataError(f"The data has {table.cells.height:,} rows, but y has {len(labels):,}.")
    return labelled(table, labels, reading)


def tables_of(
    model: Model, data: Any, reading: ReadOptions, with_labels: bool = False
) -> Iterator[Table]:
    """From paths, a frame or the result of `read`, in batches."""
    if _are_paths(data):
        return batches_for(model, data, reading)
    tables = _tables_in(data, reading, model)
    if with_labels and isinstance(data, Dataset) and data.y is not None:
        named = replace(reading, target=reading.target or model.origin.target)
        tables = iter([labelled(concatenate(tables), data.y, named, source=None)])
    return (part for table in tables for part in parts(table, model.rows_at_once))


def _are_paths(data: Any) -> bool:
    several = data if isinstance(data, list | tuple) else [data]
    return all(isinstance(path, str | PathLike) for path in several)


def _tables_in(data: Any, reading: ReadOptions, model: Model | None = None) -> Iterator[Table]:
    return with_side_files(with_roles([_as_table(data, model)], reading), reading)


def _as_table(data: Any, model: Model | None) -> Table:
    """An array or a sparse matrix has the model's columns, in their order."""
    if isinstance(data, Dataset):
        return Table(pl.DataFrame([*data.X, *data.others]), excluded=data.dropped)
    from qtriage.estimators.inputs import has_names, sparse_width, to_cells  # Slow to import.

    columns = list(model.origin.inputs or model.schema.kinds) if model else []
    cells = to_cells(data, sparse_width(columns) is not None if model else None)
    if sparse_width(cells.columns):
        return Table(cells, kinds={cells.columns[0]: "sparse"})
    if not has_names(data) and cells.width == len(columns):
        cells = cells.rename(dict(zip(cells.columns, columns, strict=True)))
    return Table(cells)
