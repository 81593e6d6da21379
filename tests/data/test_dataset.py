import polars as pl
import pytest

import qtriage

TABLE = """\
sha256,src_ip,bytes,dst_port,api,spare,Label
007,10.0.0.1,1,80,NtOpenFile NtClose,,DoS
7,10.0.0.2,2.5,80.0,"NtClose,NtReadFile",,dos
12e3,10.0.0.3,?,443,NtClose NtClose,,DoS
x,10.0.0.4,4,443,NtClose NtOpenFile,,
"""


def test_a_table_may_have_no_column_to_leave_out(tmp_path):
    (tmp_path / "a.csv").write_text("bytes,label\n5,a\n2,b\n9,a\n")
    assert qtriage.read(tmp_path / "a.csv").others.shape == (3, 0)


def test_columns_are_typed_and_unlabelled_rows_go_with_a_warning(tmp_path):
    (tmp_path / "a.csv").write_text(TABLE)
    with pytest.warns(UserWarning, match="Left out 1 row"):
        data = qtriage.read(tmp_path / "a.csv", drop="spare")
    assert data.X.dtypes == [pl.Float64, pl.Categorical, pl.List(pl.String)]
    assert data.X.row(1) == (2.5, "80", ["NtClose", "NtReadFile"])
    assert (data.y.to_list(), data.ids.to_list()) == (["DoS"] * 3, ["007", "7", "12e3"])
    assert data.others.columns == list(data.dropped) == ["sha256", "src_ip", "spare"]


def test_an_unlabelled_file_keeps_every_row_and_the_columns_that_happen_to_be_empty(tmp_path):
    (tmp_path / "a.csv").write_text(TABLE.replace("Label", "remark"))
    data = qtriage.read(tmp_path / "a.csv")
    assert (data.y, data.X["spare"].to_list()) == (None, [None] * 4)
    assert data.others.shape == (4, 2)
