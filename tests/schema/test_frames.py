import numpy as np
import pandas as pd
import polars as pl
import pytest

from qtriage.errors import DataError
from qtriage.schema.frames import as_frame, as_series


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pd.array([1, None], dtype="Int64"), [1, None]),
        (pd.array([True, None], dtype="boolean"), [True, None]),
        (pd.array(["a", None], dtype="string[python]"), ["a", None]),
        (["a", None], ["a", None]),
        (pd.Series(["a", np.nan], [5, 3], object), ["a", None]),
        ([{"b", "a"}, set()], [["a", "b"], []]),
        (pd.Categorical([80, None]), ["80", None]),
        ([1.5, np.nan], [1.5, None]),
        ([1, "a"], ["1", "a"]),
        ([b"a", None], ["a", None]),
        ([["a", "b"], np.nan], [["a", "b"], []]),
        ([np.array([7, 8]), (9,)], [["7", "8"], ["9"]]),
    ],
)
def test_pandas_columns_keep_their_values(column, expected):
    frame = as_frame(pd.DataFrame({"a": column, "b": [0, 1]}, index=[5, 3]))
    assert frame["a"].to_list() == expected


def test_names_become_distinct_trimmed_text():
    frame = pd.DataFrame([[1, 2, 3, 4]], columns=[" a", "a", 7, ("x", "y")])
    assert as_frame(frame).columns == ["a", "a.1", "7", "('x', 'y')"]
    assert as_frame(pl.LazyFrame({" a": [1]})).columns == ["a"]


@pytest.mark.parametrize("dtype", ["f2", ">f8", ">i4", "u1", "O", "U3", "S3", np.longdouble])
def test_arrays_of_any_dtype_give_numbered_columns(dtype):
    frame = as_frame(np.array([[1, 2], [3, 4]]).astype(dtype))
    assert frame.cast(pl.Int64).to_dict(as_series=False) == {"x0": [1, 3], "x1": [2, 4]}


@pytest.mark.parametrize("traces", [[["a", "b"], ["c", "d"]], [[], ["a"]], [["a"]]])
def test_token_lists_are_one_column_of_calls(traces):
    assert as_frame(traces).to_dict(as_series=False) == {"calls": traces}


def test_token_lists_may_come_in_an_array_and_may_be_missing():
    traces = np.array([["a", "b"], None, ["c"]], object)
    assert as_frame(traces)["calls"].to_list() == [["a", "b"], [], ["c"]]


@pytest.mark.parametrize("row", [["0.5", "2"], ["tcp", "80"]])
def test_rows_of_text_with_quantities_are_a_table(row):
    assert as_frame([row, row]).rows() == [tuple(row)] * 2


def test_rows_of_mixed_cells_are_a_table():
    assert as_frame([["tcp", 1.5], ["udp", 2.5]]).rows() == [("tcp", 1.5), ("udp", 2.5)]


@pytest.mark.parametrize(("X", "cause"), [([1, 2], "Reshape"), ([[1j]], "Complex")])
def test_what_is_no_table_is_refused(X, cause):
    with pytest.raises(DataError, match=cause):
        as_frame(X)


@pytest.mark.parametrize("wrap", [list, np.array, pd.Series, pl.Series])
def test_any_column_becomes_a_series(wrap):
    assert as_series(wrap(["007", "7"])).to_list() == ["007", "7"]
