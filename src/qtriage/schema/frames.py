"""The one gate through which a caller's rows become a Polars frame."""

import math
from collections.abc import Mapping, Set
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from qtriage.errors import DataError
from qtriage.readers.calls import split_calls
from qtriage.readers.header import is_number
from qtriage.readers.names import distinct_names

_SEQUENCES = (list, tuple, np.ndarray)
_CALL_LISTS = (*_SEQUENCES, Set)


def as_frame(X: Any, calls: bool | None = None) -> pl.DataFrame:
    """A Polars or pandas frame, a 2-D array, or a list of call lists, as a Polars frame.

    `calls` says whether a plain list holds call lists or a table's rows. None lets it decide.

    >>> as_frame([[1, 2], [3, 4]]).columns, as_frame([["NtOpenFile", "NtClose"], []]).columns
    (['x0', 'x1'], ['calls'])
    """
    if isinstance(X, pl.LazyFrame):
        X = X.collect()
    if hasattr(X, "to_frame"):
        X = X.to_frame()
    if isinstance(X, pl.DataFrame):
        names = distinct_names(X.columns)
        return X if names == X.columns else X.rename(dict(zip(X.columns, names, strict=True)))
    if hasattr(X, "iloc"):
        return _from_pandas(X)
    if isinstance(X, np.ndarray) and (
        (X.ndim == 1 and X.dtype.kind in "OU") or (calls and X.ndim == 2 and X.shape[1] > 1)
    ):
        X = list(X)
    if isinstance(X, list | tuple) and (_are_call_lists(X) if calls is None else calls):
        return _from_lists("calls", X).to_frame("calls")
    return _from_array(X)


def index_names(X: Any) -> list[str]:
    """Those of a pandas frame's index that none of its columns has."""
    if not (hasattr(X, "iloc") and hasattr(X, "columns")):
        return []
    return [name for name in X.index.names if name and name not in X.columns]


def as_series(values: Any, name: str = "") -> pl.Series:
    """One column, such as labels or ids, as a Polars series."""
    if isinstance(values, pl.Series):
        return values.alias(name)
    if hasattr(values, "iloc"):
        return _from_pandas_column(name, values)
    if isinstance(values, list | tuple):
        return _from_objects(name, values)
    return _from_vector(name, np.asarray(values))


def as_lists(items: pl.Series, lengths: np.ndarray) -> pl.Series:
    """The items in order, cut into lists of these lengths."""
    bounds = pl.DataFrame({"start": lengths.cumsum() - lengths, "length": lengths})
    return bounds.select(pl.lit(items.implode()).list.slice("start", "length")).to_series()


def _are_call_lists(rows: list[Any] | tuple[Any, ...]) -> bool:
    """Lists of text are calls, and so are lists of unequal length: those hold call ids."""
    rows = [row for row in rows if row is not None]
    if not rows or not all(isinstance(row, _CALL_LISTS) for row in rows):
        return False
    if len(set(map(len, rows))) > 1:
        return True
    if not all(isinstance(cell, str) for cell in rows[0]):
        return False
    # The rows of `csv.reader` are text too, but hold fractions, or numbers beside words.
    return all(map(str.isdigit, rows[0])) or not any(map(is_number, rows[0]))


def _from_array(X: Any) -> pl.DataFrame:
    array = np.asarray(X)
    if array.dtype.kind == "U" and not isinstance(X, np.ndarray):
        array = np.asarray(X, dtype=object)  # NumPy would spell None and NaN as text.
    if array.ndim != 2:
        raise DataError(
            f"Expected rows and columns, got a {array.ndim}-D array. Reshape your data with "
            "reshape(-1, 1) for one column, or reshape(1, -1) for one row."
        )
    columns = [_from_vector(f"x{index}", column) for index, column in enumerate(array.T)]
    return pl.DataFrame(columns or None, height=len(array))


def _from_pandas(frame: Any) -> pl.DataFrame:
    names = distinct_names(frame.columns)
    dtypes = set(frame.dtypes)
    if len(dtypes) == 1 and isinstance(dtypes.pop(), np.dtype):
        # pandas is slow to hand out the columns of a wide frame one by one.
        return pl.DataFrame(list(map(_from_vector, names, frame.to_numpy().T)))
    columns = (column for _, column in frame.items())
    return pl.DataFrame(list(map(_from_pandas_column, names, columns)), height=len(frame))


def _from_pandas_column(name: str, column: Any) -> pl.Series:
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return _from_vector(name, column.to_numpy())
    if dtype.name == "category":
        values = _from_pandas_column(name, column.cat.categories.to_series())
        codes = pl.Series(column.cat.codes.to_numpy()).replace(-1, None)
        return values.gather(codes).cast(pl.String).cast(pl.Categorical)
    if getattr(dtype, "storage", None) == "pyarrow":
        return pl.Series(name, column.array.__arrow_array__())
    cells = column.to_numpy(dtype=object, na_value=None).tolist()
    is_text = dtype.name in ("str", "string")
    return pl.Series(name, cells, pl.String) if is_text else _from_objects(name, cells)


def _from_vector(name: str, vector: NDArray[Any]) -> pl.Series:
    match vector.dtype.kind:
        case "c":
            raise DataError(f"Complex data not supported, in the column {name!r}.")
        case "f":
            dtype = np.float32 if vector.itemsize <= 4 else np.float64
            return pl.Series(name, vector.astype(dtype, copy=False), nan_to_null=True)
        case "b" | "i" | "u":
            return pl.Series(name, vector.astype(vector.dtype.newbyteorder("="), copy=False))
        case "M" | "m":
            return pl.Series(name, vector.astype(f"{vector.dtype.kind}8[us]"))
    return _from_objects(name, vector.tolist())


def _from_objects(name: str, cells: Any) -> pl.Series:
    """Cells of one type keep it. Mixed cells become text, as they would be in a file."""
    types = set(map(type, cells)) - {type(None)}
    if any(issubclass(kind, _CALL_LISTS) for kind in types):
        return _from_lists(name, cells)
    if types <= {str}:
        return pl.Series(name, cells, dtype=pl.String)
    if len(types) == 1 and not issubclass(types.pop(), (bytes, Mapping)):
        series = pl.Series(name, cells, strict=False)
        if series.dtype != pl.Object:
            return series
    return pl.Series(name, list(map(_text, cells)), dtype=pl.String)


def _from_lists(name: str, cells: Any) -> pl.Series:
    texts = pl.Series([cell for cell in cells if isinstance(cell, str)], dtype=pl.String)
    split = iter(split_calls(texts).to_list())
    rows = [next(split) if isinstance(cell, str) else _in_order(cell) for cell in cells]
    calls = _from_objects(name, [call for row in rows for call in row]).cast(pl.String)
    return as_lists(calls, np.fromiter(map(len, rows), np.int64, len(rows)))


def _in_order(cell: object) -> Any:
    if isinstance(cell, Set):
        return sorted(map(str, cell))
    return cell if isinstance(cell, _SEQUENCES) else []


def _text(cell: object) -> str | None:
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    is_nan = isinstance(cell, float) and math.isnan(cell)
    return None if cell is None or is_nan else str(cell)
