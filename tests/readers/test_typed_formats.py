import gzip
import io
import json

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from qtriage.errors import DataError
from qtriage.readers import PROBLEM, read_batches, read_table

FRAME = pl.DataFrame({"id": ["007", "7"], "rate": [0.5, None], "api": [["A", "B"], []]})


def test_parquet_keeps_its_types(tmp_path, read):
    FRAME.write_parquet(path := tmp_path / "a[1].parquet")
    assert read(path).cells.equals(FRAME)
    assert read(gzip.compress(path.read_bytes())).cells.equals(FRAME)
    with pytest.raises(DataError, match="cannot be read"):
        read(path.read_bytes()[:-9])


def test_parquet_comes_in_batches(tmp_path, monkeypatch):
    monkeypatch.setattr("qtriage.readers.parquet.BATCH_CELLS", 4)
    pl.DataFrame({"n": range(10)}).write_parquet(tmp_path / "a")
    assert [table.cells["n"].sum() for table in read_batches(tmp_path / "a")] == [6, 22, 17]


def test_parquet_and_csv_join(tmp_path, save):
    FRAME.write_parquet(tmp_path / "a")
    cells = read_table([tmp_path / "a", save("api,id,rate\nC D,8,x\n")]).cells
    assert cells.rows() == [("007", "0.5", ["A", "B"]), ("7", None, []), ("8", "x", ["C", "D"])]


def test_a_workbook_reads_as_its_csv(read, zipped):
    sheets = {
        "About": [["Made by the SOC"]],
        "Flows": [["Flows"], [], ["id", "rate", "label"], ["007", 1e-12, 1], [7, 2.5, "1.0, x"]],
    }
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate(rows):
                sheet.write_row(at, 0, row)
    for table in (read(file.getvalue()), read(zipped({"flows.xlsx": file.getvalue()}))):
        assert table.cells.rows() == [("007", "1e-12", "1"), ("7", "2.5", "1.0, x")]
        assert "sheet 'About'" in table.notes[0]


def test_arff_takes_names_kinds_and_class_from_its_header(read):
    table = read(
        "% Made up\n@RELATION r\n@attribute 'src bytes' real\n@attribute land {'0', '1'} \n"
        "@ATTRIBUTE kind{a,'b, c'}\n@data\n1,0,a\n% A comment, too\n?, '1', 'b, c'\n2,1,'it\\'s'\n"
    )
    assert table.cells.columns == ["src bytes", "land", "kind"]
    assert table.cells.rows() == [("1", "0", "a"), (None, "1", "b, c"), ("2", "1", "it's")]
    assert (table.target, table.kinds) == ("kind", {"land": "category", "kind": "category"})


def test_sparse_arff_is_refused(read):
    with pytest.raises(DataError, match="sparse ARFF"):
        read("@relation r\n@attribute a real\n@data\n{0 1}\n")


RECORDS = [{"id": "007", "n": 1, "tcp": {"syn": True}}, {"id": 7, "n": 0.5, "api": ["A", 2]}]


@pytest.mark.parametrize(
    "text", ["\n".join(map(json.dumps, RECORDS)), json.dumps(RECORDS, indent=2)]
)
def test_json_records_become_text_under_dotted_names(read, text):
    assert read(text).cells.to_dicts() == [
        {"id": "007", "n": "1", "tcp.syn": "true", "api": None},
        {"id": "7", "n": "0.5", "tcp.syn": None, "api": ["A", "2"]},
    ]


def test_json_as_python_writes_it_is_read(read):
    cells = read('{"n": NaN, "s": "\\ud800"}\n{"n": Infinity, "s": {"x": 1}}\n').cells
    assert cells.rows() == [("NaN", "\\ud800", None), ("Infinity", None, "1")]


def test_a_key_once_seen_stays_in_later_batches(save, small_blocks):
    path = save('{"a":1,"b":2}\n' + '{"a":1}\n' * 99 + '{"c":3}\n')
    assert all({"a", "b"} <= set(table.cells.columns) for table in read_batches(path))
    assert read_table(path).cells.count().row(0) == (100, 1, 1)


def test_a_bad_json_line_is_named_or_kept(read, small_blocks):
    text = '{"a":1}\n' * 50 + '\n{"a":\n[1]\n{"a":2}\n'
    with pytest.raises(DataError, match="line 52: is not valid JSON"):
        read(text)
    cells = read(text, keep_bad_rows=True).cells.tail(3)
    assert cells["a"].to_list() == [None, None, "2"]
    assert "line 53: is not a JSON object" in cells[PROBLEM][1]


VALUES = (
    st.text(max_size=5)
    | st.integers(-(10**9), 10**9)
    | st.booleans()
    | st.lists(st.text(max_size=3), min_size=1, max_size=3)
)


@given(st.lists(VALUES, min_size=1, max_size=3))
def test_a_bad_line_does_not_change_how_its_neighbours_are_read(read, values):
    text = (json.dumps({f"k{at}": value for at, value in enumerate(values)}) + "\n") * 2
    damaged = read(text + "{\n", keep_bad_rows=True).cells
    assert damaged.drop(PROBLEM).head(2).equals(read(text).cells)
