"""What Python's callers pass for the command's MODEL and DATA."""

from collections.abc import Iterator
from os import PathLike
from typing import Any

from qtriage.data.dataset import Dataset
from qtriage.errors import SettingsError
from qtriage.models.file import read_model
from qtriage.models.model import Model
from qtriage.pipeline.scoring import batches_for, parts
from qtriage.readers import ReadOptions, Table
from qtriage.readers.roles import with_roles
from qtriage.readers.side import with_side_files
from qtriage.schema.frames import as_frame


def model_of(model: Any) -> Model:
    """From a folder, or from a fitted estimator."""
    if isinstance(model, str | PathLike):
        return read_model(model)
    fitted = getattr(model, "model_", None)
    if not isinstance(fitted, Model):
        raise SettingsError("The model is a fitted qtriage estimator, or the folder of one.")
    return fitted


def tables_of(model: Model, data: Any, reading: ReadOptions) -> Iterator[Table]:
    """From paths, a frame or the result of `read`, in batches."""
    several = data if isinstance(data, list | tuple) else [data]
    if all(isinstance(path, str | PathLike) for path in several):
        return batches_for(model, several, reading)
    cells = data.X.hstack(data.others) if isinstance(data, Dataset) else as_frame(data)
    tables = with_side_files(with_roles([Table(cells)], reading), reading)
    return (part for table in tables for part in parts(table, model.rows_at_once))
