"""`qtriage.read`: files or a frame to typed columns, for use from Python."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from qtriage.data.captures import captures_of
from qtriage.data.column_tables import class_table, column_tables
from qtriage.data.roles import ColumnChoice, assign_roles, infer_columns, labelled_numbers
from qtriage.data.sources import are_paths, frame_table, recognised
from qtriage.display import Block, Displayed
from qtriage.docstrings import with_shared_parameters
from qtriage.errors import DataError
from qtriage.readers import PROBLEM, ReadOptions, Table, concatenate, read_table
from qtriage.readers.names import literal_name
from qtriage.readers.side import with_side_files
from qtriage.readers.walk import as_paths
from qtriage.schema.identifiers import EMPTY, UNIQUE, is_row_id
from qtriage.schema.inference import ON_REQUEST, Inferred
from qtriage.schema.kinds import cast_column
from qtriage.schema.label_leaks import BY_VALUES_ALONE
from qtriage.schema.labels import class_counts
from qtriage.schema.number_style import describe_marks, plain
from qtriage.wording import counted

_CHANCE_REASONS = (EMPTY, UNIQUE, *BY_VALUES_ALONE)
"""A small test file can show these in an honest feature. Such columns stay, for `fit` to judge."""


class Features(pl.DataFrame):
    """A frame that remembers what it was read from, so that a model fitted on it does too.

    A selection of its rows remembers as well. Any other operation gives a frame that does not.
    """

    read_as: Table | None = None
    """The table that it came from, without rows."""
    other_ids: pl.DataFrame | None = None
    """The id column and after it the rows' other ids, such as a report's `sha256`."""

    def __getitem__(self, key: Any) -> Any:
        return self._remembering(super().__getitem__(key))

    def filter(self, *predicates: Any, **constraints: Any) -> Any:
        return self._remembering(super().filter(*predicates, **constraints))

    def __reduce__(self) -> tuple[Any, ...]:
        return _features, (self.get_columns(), self.read_as, self.other_ids)

    def _remembering(self, part: Any) -> Any:
        is_rows = isinstance(part, pl.DataFrame) and part.columns == self.columns
        return _features(part, self.read_as, self.other_ids) if is_rows else part


def _features(
    columns: Any, read_as: Table | None, other_ids: pl.DataFrame | None = None
) -> Features:
    features = Features(columns)
    features.read_as, features.other_ids = read_as, other_ids
    return features


@dataclass(frozen=True, repr=False)
class Dataset(Displayed):
    """Rows ready for an estimator's ``fit`` or ``predict``, or for ``evaluate`` and ``validate``.

    Its ``tables`` are ``"columns"`` and, if it has labels, ``"classes"``.

    Attributes
    ----------
    X : polars.DataFrame
        The features, typed as a model will read them.
    y : polars.Series or None
        The labels, or None for data that has none. They are text, unless a frame's were numbers or
        booleans.
    ids : polars.Series or None
        The name of each row, if the data has a column of ids.
    others : polars.DataFrame
        The columns that are not in ``X``, as they were read.
    dropped : dict
        Why each of those is not in ``X``.
    format : str or None
        The format that was recognised. None for a frame of no known layout.
    notes : tuple of str
        What was left out or changed in reading.
    kinds : dict
        What each feature is learnt as: ``"number"``, ``"category"`` or ``"calls"``.
    captures : polars.Series or None
        For tables read from files, the file or the sensor's folder that each row came from.
    """

    X: pl.DataFrame
    y: pl.Series | None
    ids: pl.Series | None
    others: pl.DataFrame
    dropped: dict[str, str]
    format: str | None
    notes: tuple[str, ...]
    kinds: dict[str, str] = field(default_factory=dict)
    captures: pl.Series | None = None

    def blocks(self) -> Iterator[Block]:
        size = f"{counted(self.X.height, 'row')} and {counted(self.X.width, 'feature')}"
        layout = f" ({self.format})" if self.format else ""
        labels = "no labels" if self.y is None else f"labels from {self.y.name!r}"
        yield f"{size}{layout}, with {labels}."
        if self.y is not None:
            yield class_table(class_counts(self.y))
        undecided = (name for name in self.X.columns if name not in self.kinds)
        yield from column_tables(self.kinds | dict.fromkeys(undecided, "fit decides"), self.dropped)


@with_shared_parameters
def read(
    data: Any, *, drop: Sequence[str] = (), keep: Sequence[str] = (), **options: Any
) -> Dataset:
    """Read files or a data frame as the command reads them, into features and labels.

    Ids, addresses, times and other labels are set aside, each with its reason. Unreadable rows are
    left out with a warning, and so are unlabelled rows among labelled ones.

    Parameters
    ----------
    data : path, list of paths or data frame
        Files, folders or archives in any format that the command reads, or a pandas or Polars
        frame. A frame is read as the same table in a Parquet file would be, and is not changed.
        A pandas index that has a name counts as a column.
    $choice
    **options
        Any of those below.

    Returns
    -------
    Dataset
        The features as ``X``, the labels as ``y``, and what became of each column.

    Other Parameters
    ----------------
    target : str, optional
        The label column, if the format or its name does not tell.
    id : str, optional
        The column that names each row.
    format : str, optional
        The format of the files, such as ``"zeek"``. By default their content tells.
    labels : path, optional
        A file of labels: one a line, or a table of ids and labels.
    label_rules : path, optional
        A table of rules that label flows by their addresses, port, protocol and time.
    label_map : path or mapping, optional
        Old and new class names. An empty new name drops the class.
    meta : path, optional
        A table whose columns are joined for splits and output, and never learnt from.
    on : str, optional
        The column that ``meta`` shares with the data. By default, the format's id.
    names : path, optional
        A file that names call ids or numbered columns.
    verdicts : bool, default False
        Whether a sandbox's own signatures and scores become features.

    Examples
    --------
    >>> import polars as pl
    >>> import qtriage
    >>> flows = {"src_ip": ["10.0.0.1", "10.0.0.2"], "bytes": [40, 900], "label": ["scan", "web"]}
    >>> data = qtriage.read(pl.DataFrame(flows))
    >>> data.X.columns, list(data.dropped), data.y.to_list()
    (['bytes'], ['src_ip'], ['scan', 'web'])
    """
    reading = ReadOptions(**options, name_files=True)
    as_read, captures = _read(data, reading)
    table = assign_roles(as_read, reading, ColumnChoice.of(drop, keep))
    label_type = None if are_paths(data) else as_read.cells.schema.get(table.target or "")
    if has_labels := table.labels.count() > 0:
        if captures is not None:
            captures = captures.gather(labelled_numbers(as_read, table))
        table = table.labelled()
    elif captures is not None and PROBLEM in as_read.cells.columns:
        captures = captures.filter(as_read.problems.is_null())
    del as_read  # It may hold a second copy of the rows.
    if table.left_out:
        message = f"Left out {counted(table.left_out, 'row')}. The result's notes say why."
        warnings.warn(message, stacklevel=2)
    found, cells = infer_columns(table), table.cells
    dropped = {
        name: why for name, why in found.schema.dropped.items() if why not in _CHANCE_REASONS
    }
    typed = [_typed(name, table, found) for name in cells.columns if name not in dropped]
    names = pl.DataFrame(schema=dict.fromkeys(cells.columns, pl.String))
    read_as = replace(table.take(np.arange(0)), cells=names, excluded=dropped, notes=())
    return Dataset(
        X=_features(typed, read_as, _other_ids(table, dropped)),
        y=_in_type(table.labels, label_type).alias(table.target or "") if has_labels else None,
        ids=None if table.ids is None else table.ids.cast(pl.String),
        others=pl.DataFrame([cells[name] for name in dropped] or None, height=cells.height),
        dropped=dropped,
        format=table.format,
        notes=(*table.notes, *describe_marks(found.marks)),
        kinds=dict(found.schema.columns),
        captures=captures,
    )


def _read(data: Any, reading: ReadOptions) -> tuple[Table, pl.Series | None]:
    if are_paths(data):
        paths = as_paths(data)
        return captures_of(read_table(paths, reading), paths)
    if not (isinstance(data, pl.DataFrame | pl.LazyFrame) or hasattr(data, "iloc")):
        raise DataError(
            f"read takes paths, or a pandas or Polars frame, not {type(data).__name__}."
        )
    table = recognised(frame_table(data), reading)
    return concatenate(with_side_files(iter([table]), reading)), None


def _in_type(labels: pl.Series, dtype: pl.DataType | None) -> pl.Series:
    """Predictions are compared with the caller's own column."""
    if dtype == pl.Boolean:
        return labels == "true"
    return labels.cast(dtype) if dtype is not None and dtype.is_numeric() else labels


def _other_ids(table: Table, dropped: dict[str, str]) -> pl.DataFrame | None:
    names = [
        name
        for name, why in dropped.items()
        if is_row_id(name) and name != table.id and why != ON_REQUEST
    ]
    if table.ids is None or not names:
        return None
    return pl.DataFrame([table.ids.cast(pl.String), *(table.cells[name] for name in names)])


def _typed(name: str, table: Table, found: Inferred) -> pl.Series:
    """A type that `fit` reads as the same kind, and that loses nothing another model may need."""
    feature = literal_name(name)
    kind = found.schema.kinds.get(feature)
    if kind == "calls":
        return found.features[feature]
    if kind == "category":
        return found.features[feature].cast(pl.Categorical)
    cells = (
        plain(table.cells[name], found.marks[name]) if name in found.marks else table.cells[name]
    )
    is_plain = kind == "number" and feature not in (found.schema.units or ())
    if is_plain and (name in table.kinds or feature not in found.bad_cells):
        return cast_column(cells, "number").values
    return cells
