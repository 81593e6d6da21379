"""`qtriage.validate`: how well an estimator would do, from splits of labelled data."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import polars as pl

from qtriage.analyst.inputs import column_for, labelled_table, model_of
from qtriage.data.captures import captures_of
from qtriage.data.dataset import Dataset
from qtriage.data.roles import ColumnChoice, assign_roles, labelled_numbers, with_several_classes
from qtriage.data.sources import are_paths
from qtriage.docstrings import with_shared_parameters
from qtriage.errors import SettingsError
from qtriage.evaluation.validate import Split
from qtriage.evaluation.validate import validate as validate_table
from qtriage.evaluation.validation import Validation
from qtriage.models.specification import Specification
from qtriage.readers import ReadOptions, Table
from qtriage.readers.names import distinct_names
from qtriage.readers.walk import as_paths
from qtriage.schema.frames import index_names


@with_shared_parameters
def validate(
    estimator: Any,
    data: Any,
    y: Any = None,
    *,
    split: str = "auto",
    groups: Any = None,
    times: Any = None,
    folds: int | None = None,
    within_class: bool = False,
    scores: bool = False,
    drop: Sequence[str] = (),
    keep: Sequence[str] = (),
    **options: Any,
) -> Validation:
    """Estimate how well an estimator would do on new rows, as ``qtriage validate`` does.

    Each fold is trained from nothing, and its leak guard sees its training rows alone. The
    estimator is not changed, and its ``random_state`` also fixes the split.

    Parameters
    ----------
    estimator : estimator or path
        A qtriage estimator, or the folder of a saved model. Only its settings are used.
    $data
    $y
    split : str, default "auto"
        ``"stratified"``; ``"duplicates"``, ``"conversations"`` or ``"captures"``, each of which
        stays on one side; ``"group:COLUMN"``; or ``"time:COLUMN"``. ``"auto"`` holds out the
        captures or conversations of flows, and else is stratified.
    groups : str or array-like, optional
        In place of ``split``: a column, or a value for each row. Equal values stay on one side.
    times : str or array-like, optional
        In place of ``split``: a column, or a time for each row. Later rows are tested.
    folds : int, optional
        Cross-validate in so many folds. By default a fifth is held out, unless the captures or
        conversations are too few for that to tell much.
    within_class : bool, default False
        In a split by time, cut each class at its own time.
    scores : bool, default False
        Keep each tested row's out-of-fold probabilities, as the result's ``scores``.
    $choice
    $options

    Returns
    -------
    Validation
        The scores with their 95% intervals, which display as tables.

    Examples
    --------
    >>> import polars as pl
    >>> import qtriage
    >>> flows = pl.DataFrame({"bytes": [40, 900, 52, 7000] * 25, "label": ["scan", "benign"] * 50})
    >>> result = qtriage.validate(qtriage.DQNClassifier(), flows, times=range(100))
    >>> result.metrics.rows, result.metrics.macro_f1, result.duplicate_share
    (20, 1.0, 1.0)
    """
    specification = _specification_of(estimator)
    reading = ReadOptions(**options, name_files=True)
    data = as_paths(data) if are_paths(data) else data
    table = labelled_table(data, y, reading)
    for kind, keys in ("group", groups), ("time", times):
        if keys is None:
            continue
        if split != "auto":
            raise SettingsError("Give only one of split, groups and times.")
        keys = str(keys) if isinstance(keys, Integral) else keys
        if isinstance(keys, str) and y is not None and keys in index_names(data):
            keys = data.index.get_level_values(keys).to_series()
        if not isinstance(keys, str):
            name = distinct_names([*table.cells.columns, f"{kind}s"])[-1]
            cells = table.cells.with_columns(column_for(table, keys, f"{kind}s").alias(name))
            table, keys = replace(table, cells=cells), name
        split = f"{kind}:{keys}"
    how = Split(split, folds, within_class, specification.learner.seed)
    table, captures, names = rows_to_split(table, data, reading, ColumnChoice.of(drop, keep))
    return validate_table(table, specification, how, None, captures, names if scores else None)


def rows_to_split(
    as_read: Table, data: Any, reading: ReadOptions, choice: ColumnChoice
) -> tuple[Table, pl.Series | None, pl.Series]:
    """The labelled rows of the data, the capture of each, and its id or number."""
    as_read, captures = captures_of(as_read, as_paths(data) if are_paths(data) else [])
    captures = data.captures if isinstance(data, Dataset) else captures
    kept_before = (name for name in as_read.keep if name not in choice.drop)
    table = assign_roles(as_read, reading, replace(choice, keep=[*choice.keep, *kept_before]))
    numbers, table = labelled_numbers(as_read, table), with_several_classes(table)
    names = pl.Series("row", numbers + 1) if table.ids is None else table.ids
    return table, None if captures is None else captures.gather(numbers), names


def _specification_of(estimator: Any) -> Specification:
    from qtriage.estimators.base import Classifier  # Slow to import.

    if isinstance(estimator, Classifier):
        return estimator.specification()
    if not are_paths(estimator):
        raise SettingsError(
            "validate takes a qtriage estimator or a model's folder, not "
            f"{type(estimator).__name__}."
        )
    return Specification.described_by(model_of(estimator).settings)
