"""Tables as real tools write them, each with its right value."""

import base64
import gzip
import io
import json
import re
import sys
import uuid
from datetime import UTC, datetime

import polars as pl
import pytest
import xlsxwriter

from qtriage.errors import DataError
from qtriage.readers import PROBLEM, ReadOptions, concatenate, read_batches
from qtriage.readers.source import failing_as

HEADER = "host,size,wait,label\n"
BODY = "a,10,0.5,ok\nb,20,1.5,bad\nc,30,2,ok\nd,45,4,bad\n"
ROWS = [tuple(line.split(",")) for line in BODY.split()]
FEATURES = {"host": "category", "size": "number"}


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize(
    "text",
    [
        "".join(f"{n * 7919**9:040x}\t{'ab'[n % 2]}x\n" for n in range(1, 4)),
        "192.0.2.1;web\n192.0.2.77;mail\n",
        "2024-01-02 10:00,start\n2024-01-02 10:05,stop\n",
        "a.example;red\nb.example;red\nc.example;blue\nd.example;red\n",
    ],
)
def test_a_first_row_like_the_others_is_no_header(read, text):
    with pytest.raises(DataError, match="line 1: holds values where the header should be"):
        read(text)


def test_a_row_that_groups_the_columns_is_a_title(read):
    assert read("Host,,Flow,\n" + HEADER + BODY).cells.rows() == ROWS


def test_dates_can_name_columns_of_numbers(read):
    assert read("host,2024-01-02,2024-01-03\na,1,2\nb,3,4\n").cells.height == 2


def test_rows_wider_than_their_header_lose_none_to_it(read):
    rows = "".join(f"2024-01-02 10:0{n}\t\t0.{n} TCP\t192.0.2.{n}:80\n" for n in range(4))
    with pytest.raises(DataError, match=r"line 2: holds values, and no line above .* its 4 cells"):
        read("Start Proto\tSource\n" + rows)


def test_columns_lined_up_with_spaces_are_refused(read):
    text = "Date first seen      Duration Proto   Src IP Addr:Port   Packets\n"
    text += "2024-01-02 10:00:00     0.010 TCP       192.0.2.1:4000         7\n" * 5
    for footer in ("", "Summary: total flows: 5, total bytes: 9\nSys: 0.1s, wall: 0.2s\n"):
        with pytest.raises(DataError, match="lined up with spaces"):
            read(text + footer)


@pytest.mark.parametrize(
    "footer", ["Summary\nflows,bytes\n4,105\n", "(4 rows)\n", "\nSummary\nflows,bytes\n4,105"]
)
@pytest.mark.parametrize("copies", [1, 9])
def test_a_footer_is_left_out_with_a_note(read, small_blocks, footer, copies):
    table = read("\n".join([HEADER + BODY + footer] * copies))
    assert table.cells.rows() == ROWS * copies
    assert re.search(r"line [67]: starts a footer", table.notes[0])


@pytest.mark.parametrize("end", ["e", "e,1\n", "Summary\ne,1,2,ok\n", "x\n" * 12])
def test_a_cut_or_bad_row_is_no_footer(read, end):
    with pytest.raises(DataError, match="line 6: has"):
        read(HEADER + BODY + end)


@pytest.mark.parametrize(
    ("text", "what"),
    [
        (BODY + "Total,105,8,\n", "totals"),
        (BODY + "Gesamt,105,8,\n", "totals"),
        (BODY + ",105,8,\n", "totals"),
        (BODY + ",105,8,All\n", "totals"),
        (BODY.replace("c,", 'Subtotal,"1,030",2,\nc,'), "totals"),
        (",bytes,s,\n" + BODY, "units"),
        ("text,int,float,text\n" + BODY, "units"),
        (",-,-,\n" + BODY, "units"),
        ("-,[B],,-\n" + BODY, "units"),
    ],
)
def test_a_row_of_totals_or_units_is_no_row(read, text, what):
    table = read(HEADER + text)
    assert table.cells.rows() == ROWS
    assert f"a row of {what} was left out" in table.notes[0]
    kept = read(HEADER + text, keep_bad_rows=True).cells
    assert kept.filter(pl.col(PROBLEM).is_null()).drop(PROBLEM).rows() == ROWS
    assert kept[PROBLEM].drop_nulls().item().endswith(f"is a row of {what}")


@pytest.mark.parametrize(
    "text",
    [
        BODY + "Total,105,8,ok\n",
        BODY + ",104,8,ok\n",
        "e,unknown,unknown,ok\n" + BODY,
        "e,NaN,Infinity,ok\n" + BODY,
    ],
)
def test_a_row_that_only_resembles_those_is_kept(read, text):
    assert read(HEADER + text).cells.height == 5


@pytest.mark.parametrize(
    "later",
    [
        "wait,label,size,host\n9,bad,8,z\n",
        "HOST,Wait,Size,Label\nz,9,8,bad\n",
        "site,host,size,wait,label\nx,z,8,9,bad\n",
        ",label,host,size,wait\n0,bad,z,8,9\n",
        "size;host;label;wait\n8;z;bad;9\n",
    ],
)
@pytest.mark.parametrize("copies", [1, 20])
def test_a_later_header_names_the_rows_below_it(read, small_blocks, later, copies):
    text = HEADER + BODY * copies + later + HEADER + BODY
    cells = read(text).cells.select("host", "size", "wait", "label")
    assert cells.rows() == [*ROWS * copies, ("z", "8", "9", "bad"), *ROWS]
    with pytest.raises(DataError, match=f"line {4 * copies + 9}: has 2 cells"):
        read(text + "1,2\n")


def test_one_guarding_apostrophe_is_taken_off(read):
    text = "'=a,b\n'=1+1,'tis\n''-x,it's\n"
    assert read(text).cells.to_dict(as_series=False) == {
        "=a": ["=1+1", "'-x"],
        "b": ["'tis", "it's"],
    }
    assert read(text, keep_apostrophes=True).cells["'=a"][0] == "'=1+1"


@pytest.mark.parametrize("bad_line", ["", "{\n"])
def test_a_key_is_one_column_however_it_is_spelt(read, bad_line):
    text = lines({"dst_port": 1, "a": {"b": 1}}, {"Dst Port": 2, "a.b": 2}, {"DSTPORT": 3})
    cells = read(text + bad_line, keep_bad_rows=True).cells.drop(PROBLEM, strict=False)
    assert cells.head(3).to_dict(as_series=False) == {
        "dst_port": ["1", "2", "3"],
        "a.b": ["1", "2", None],
    }


def test_keys_of_one_record_stay_apart_unless_the_model_has_one_of_them(read):
    text = lines({"S": 1, "s": 2}, {"S": 3})
    assert read(text).cells.rows() == [("1", "2"), ("3", None)]
    assert read(text, features={"s": "number"}).cells.rows() == [("2",), ("3",)]


@pytest.mark.parametrize("other", ["-", 7, [1], {}, None])
@pytest.mark.parametrize("between", [0, 600])
def test_an_object_is_flattened_whatever_its_neighbours_hold(read, other, between):
    text = lines(*[{"tcp": {"syn": 1}, "n": 1}] * (1 + between), {"tcp": other, "n": 2})
    assert read(text).cells["tcp.syn"].to_list() == ["1"] * (1 + between) + [None]


def test_ever_new_keys_are_refused_for_training_and_scored_in_small_batches(save, monkeypatch):
    monkeypatch.setattr("qtriage.readers.limits.FREE_CELLS", 100_000)
    monkeypatch.setattr("qtriage.readers.json_lines.BATCH_CELLS", 50_000)
    path = save(gzip.compress(lines(*({"size": n, "f": {n: 1}} for n in range(1500))).encode()))
    with pytest.raises(DataError, match="different keys, which is too many for so few values"):
        concatenate(read_batches(path))
    batches = [table.cells for table in read_batches(path, ReadOptions(features=FEATURES))]
    assert [int(n) for cells in batches for n in cells["size"]] == list(range(1500))
    assert max(cells.height * cells.width for cells in batches) < 70_000


@pytest.mark.parametrize(
    "stray", ['{"host": "a", "si', 'ze": 3}', "tail: file truncated", "Connected", '{"a\n{"b']
)
def test_a_stray_first_line_does_not_decide_a_streams_format(monkeypatch, stray):
    arriving = iter(f"{stray}\n{lines({'host': 'a', 'size': 1})}".encode().splitlines(True))
    monkeypatch.setattr("qtriage.readers.source._arrived", lambda *_: next(arriving))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"x")))
    table = next(read_batches("-", ReadOptions(keep_bad_rows=True, features=FEATURES)))
    assert table.cells.row(-1) == ("a", "1", None)
    assert "line 1: is not valid JSON" in table.cells[PROBLEM][0]


def test_a_zeek_stream_may_start_in_the_middle_of_a_line(monkeypatch):
    row = b"1.5\tC1\t10.0.0.1\t1\t10.0.0.2\t80\ttcp\t-\t-\t-\t-\tS0\t-\t-\t0\tS\t1\t40\t0\t0\t-\n"
    arriving = iter([row[12:], row])
    monkeypatch.setattr("qtriage.readers.source._arrived", lambda *_: next(arriving))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"x")))
    table = next(read_batches("-", ReadOptions(keep_bad_rows=True, features=FEATURES)))
    assert table.cells["uid"].to_list() == [None, "C1"]


def workbook(sheets, hidden=()):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        for name, cells in sheets.items():
            sheet = book.add_worksheet(name)
            for place, value in cells.items():
                sheet.write(place, value, book.add_format({"bold": True}))
            sheet.hide() if name in hidden else sheet.activate()
    return file.getvalue()


SHEET = {"A1": "size", "B1": "label", "A2": 5, "B2": "ok"}


def test_a_hidden_sheet_is_not_read(read):
    lookup = {f"A{row}": row for row in range(1, 50)} | {"XFD1048576": "x"}
    table = read(workbook({"Lookup": lookup, "Old": SHEET, "Rows": SHEET}, ["Lookup", "Old"]))
    assert table.cells.rows() == [("5", "ok")]


def test_a_stray_cell_costs_no_memory(read):
    for stray in ({"CV900": " "}, {"XFD1048576": None}):
        assert read(workbook({"Rows": SHEET | stray})).cells.rows() == [("5", "ok")]
    with pytest.raises(DataError, match="5 filled cells, yet they reach row 900,000 and column AB"):
        read(workbook({"Rows": SHEET | {"AB900000": " "}}))


def parquet(**columns):
    pl.DataFrame(columns).write_parquet(file := io.BytesIO())
    return file.getvalue()


def test_a_partitioned_folder_is_one_table(read, save_folder, zipped):
    files = {
        "_SUCCESS": "",
        "_metadata": parquet(n=[9]),
        "_temporary/0/part-9.parquet": parquet(n=[9]),
        "day=1/label=port%20scan/part-0.parquet": parquet(n=[1]),
        "day=2/label=__HIVE_DEFAULT_PARTITION__/part-0.parquet": parquet(n=[2]),
    }
    for table in (read(save_folder(files)), read(zipped(files))):
        assert table.cells.to_dicts() == [
            {"n": 1, "day": "1", "label": "port scan"},
            {"n": 2, "day": "2", "label": None},
        ]


def test_spark_writes_csv_the_same_way(read, save_folder):
    files = {"_SUCCESS": "", "label=a/part-0.csv": "", "label=a/part-1.csv": "m,n\n1,2\n"}
    assert read(save_folder(files)).cells.rows() == [("1", "2", "a")]


def test_other_folders_keep_their_underscored_files(read, save_folder):
    assert read(save_folder({"_a.csv": "m,n\n1,2\n", "b.csv": "m,n\n3,4\n"})).cells.height == 2


def test_parquets_rarer_types_become_usual_ones(read):
    name = uuid.UUID(int=3**80)
    content = parquet(
        id=[name.bytes, b"tcp"],
        tcp=[{"syn": 1, "window": {"size": 9}}, None],
        counts=pl.Series([{"a": 1}, {"b": 2}], dtype=pl.Map(pl.String, pl.Int64)),
    )
    assert read(content).cells.to_dict(as_series=False) == {
        "id": [str(name), "tcp"],
        "tcp.syn": [1, None],
        "tcp.window.size": [9, None],
        "counts.a": ["1", None],
        "counts.b": [None, "2"],
    }


def test_a_time_zone_may_be_an_offset(read, monkeypatch):
    monkeypatch.delenv("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", raising=False)
    noon = datetime(2024, 1, 2, 12, tzinfo=UTC)
    content = parquet(time=pl.Series([noon]).dt.convert_time_zone("Turkey"))
    # Polars writes no such zone, so a name of the same length is swapped for it.
    schema = pl.read_parquet_metadata(content)["ARROW:schema"].encode()
    changed = base64.b64encode(base64.b64decode(schema).replace(b"Turkey", b"+05:45"))
    assert changed != schema
    assert read(content.replace(schema, changed)).cells["time"].to_list() == [noon]


def test_a_panic_becomes_a_message():
    with pytest.raises(DataError, match="a: cannot be read: not yet"), failing_as("a"):
        raise pl.exceptions.PanicException("not yet implemented")


ARFF = (
    "@relation r\n@attribute n numeric\n@attribute 'it\\'s' string\n@attribute class {a,b}\n@data\n"
)


@pytest.mark.parametrize(
    ("line", "text"),
    [
        ("1,x,a % a remark, 'too", "x"),
        ("1\tx\ta", "x"),
        ("1 , 'x y'  a", "x y"),
        ('1,"x, y",a', "x, y"),
        ('1,"it\'s",a', "it's"),
        (r"1,'\'(0-5]\'',a", "'(0-5]'"),
        (r"1,'C:\\tmp\t\101\u00e9 5\%',a", "C:\\tmp\tAé 5%"),
        ("1,'?',a", "?"),
        ("1,?,a", None),
        ("1,,a", None),
        ("1,x y,a", "x y"),
    ],
)
def test_arff_values_are_read_as_weka_reads_them(read, line, text):
    cells = read(f"{ARFF}% first\n2,'z',b\n\n{line}\n").cells
    assert cells.columns == ["n", "it's", "class"]
    assert cells.rows() == [("2", "z", "b"), ("1", text, "a")]


@pytest.mark.parametrize(
    ("line", "cause"),
    [("{0 1,2 b}", "sparse ARFF"), ("1,x,a,{5}", "weights"), ("1,x", "line 8: has 2 cells")],
)
def test_other_arff_rows_get_their_cause(read, line, cause):
    with pytest.raises(DataError, match=cause):
        read(f"{ARFF}% first\n2,z,b\n{line}\n")
