"""What callers pass as X, y and sample_weight, checked the way scikit-learn's users expect."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from qtriage.data.dataset import Features
from qtriage.errors import DataError
from qtriage.readers import Table
from qtriage.schema.frames import as_frame, as_lists, as_series

DENSE_WIDTH = 512
"""A sparse matrix up to this wide is taken as the dense one; a wider one stays sparse."""

_SPARSE_PREFIX = "sparse columns: "


def has_names(X: Any) -> bool:
    columns = X.collect_schema() if isinstance(X, pl.LazyFrame) else getattr(X, "columns", ())
    return any(isinstance(name, str) for name in columns)


def sparse_width(names: Sequence[str]) -> int | None:
    """The width of the sparse matrix that a frame with these columns holds, if it holds one."""
    if len(names) == 1 and names[0].startswith(_SPARSE_PREFIX):
        return int(names[0].removeprefix(_SPARSE_PREFIX))
    return None


def to_cells(X: Any, sparse: bool | None = None, calls: bool | None = None) -> pl.DataFrame:
    """X as a frame: with `sparse`, one column of (index, value) lists. None lets X decide."""
    if sparse is None:
        sparse = scipy.sparse.issparse(X) and X.shape[-1] > DENSE_WIDTH
    if not sparse:
        return as_frame(X.toarray() if scipy.sparse.issparse(X) else X, calls)
    checked = check_array(X, accept_sparse="csr", dtype=np.float32, ensure_all_finite=False)
    matrix = scipy.sparse.csr_array(checked, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    entries = pl.DataFrame({"index": matrix.indices.astype(np.int64), "value": matrix.data})
    rows = as_lists(entries.to_struct(), np.diff(matrix.indptr))
    return rows.to_frame(f"{_SPARSE_PREFIX}{matrix.shape[1]}")


def training_table(X: Any, y: Any, sample_weight: Any = None, ids: Any = None) -> Table:
    """What `fit` was given. If X comes from `read`, with all that was known of its files."""
    cells, read_as = to_cells(X), X.read_as if isinstance(X, Features) else None
    if not cells.height or not cells.width:
        raise DataError(
            f"X has {cells.height} sample(s) and {cells.width} feature(s) (shape=("
            f"{cells.height}, {cells.width})) while a minimum of 1 is required."
        )
    table = Table(cells, guard=has_names(X))
    if sparse_width(cells.columns):
        table = replace(table, kinds={cells.columns[0]: "sparse"})
    elif read_as and set(cells.columns) <= set(read_as.cells.columns):
        # Blanks stand in for the columns that were left out, so that the model can name them.
        given = {column.name: column for column in cells}
        columns = [given.get(each.name, each.clear(cells.height)) for each in read_as.cells]
        table = replace(read_as, cells=pl.DataFrame(columns))
    name = getattr(y, "name", None)
    target = name if name and isinstance(name, str) else table.target
    table = replace(table, target=target, inputs=tuple(cells.columns))
    return with_labels(table, y, sample_weight, ids)


def with_labels(table: Table, y: Any, sample_weight: Any = None, ids: Any = None) -> Table:
    rows = table.cells.height
    labels, ids = to_labels(y, rows), None if ids is None else to_ids(ids)
    if ids is not None and len(ids) != rows:
        raise DataError(f"X has {rows:,} rows, but there are {len(ids):,} ids.")
    weights = to_weights(sample_weight, rows)
    return replace(table, labels=labels, written_labels=None, ids=ids, weights=weights)


def with_other_ids(table: Table, X: Any, columns: Collection[str]) -> Table:
    """If X comes from `read`, with those of `columns` that hold further ids of its rows.

    They are looked up by the given ids. Numbers are not, since the caller may have made them up.
    """
    known = X.other_ids if isinstance(X, Features) else None
    if known is None or table.ids is None:
        return table
    ids = known.to_series()
    known = known.filter(ids.is_unique() & ids.str.contains(r"[^\d.\s-]"))
    places = pl.int_range(len(known), dtype=pl.UInt32, eager=True)
    rows = table.ids.cast(pl.String).replace_strict(known.to_series(), places, default=None)
    found = [cells.gather(rows) for cells in known.get_columns()[1:] if cells.name in columns]
    return replace(table, cells=table.cells.with_columns(found)) if len(known) else table


def to_ids(values: Any) -> pl.Series:
    """A lone value is one id, and never a sequence of letters. A table is its one column."""
    if np.isscalar(values):
        return as_series([values])
    if len(getattr(values, "shape", ())) == 2:
        if values.shape[1] != 1:
            raise DataError(f"Give one column of ids, not a table of {values.shape[1]}.")
        return as_frame(values).to_series()
    return as_series(values if hasattr(values, "dtype") else list(values))


def to_labels(y: Any, rows: int) -> pl.Series:
    if y is None:
        raise DataError("This classifier requires y to be passed, but the target y is None.")
    if not isinstance(y, pl.Series):
        y = as_series(column_or_1d(_label_array(y), warn=True))
    labels: pl.Series = y.cast(pl.String) if y.dtype in (pl.Categorical, pl.Enum) else y
    if len(labels) != rows:
        raise DataError(f"X has {rows:,} rows, but y has {len(labels):,} labels.")
    if labels.dtype.is_numeric():
        check_classification_targets(labels.unique().to_numpy().repeat(2))
    elif labels.dtype not in (pl.String, pl.Boolean):
        raise DataError(f"Unknown label type: {labels.dtype}. Give text, numbers or booleans.")
    return labels


def _label_array(y: Any) -> Any:
    """Missing labels must stay missing: among text, NumPy would spell them as a class "nan"."""
    if hasattr(y, "isna") and np.asarray(y.isna()).any():
        return y.to_numpy(dtype=object, na_value=None)
    if isinstance(y, list | tuple) and np.asarray(y).dtype.kind == "U":
        return np.asarray(y, dtype=object)
    return y.to_numpy() if hasattr(y, "to_numpy") else y


def to_weights(sample_weight: Any, rows: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    weights = check_array(
        sample_weight,
        ensure_2d=False,
        dtype=np.float64,
        ensure_non_negative=True,
        input_name="sample_weight",
    )
    if weights.shape != (rows,):
        raise DataError(f"X has {rows:,} rows, but sample_weight has the shape {weights.shape}.")
    if not weights.any():
        raise DataError("Sample weights must contain at least one non-zero number.")
    return np.asarray(weights)
