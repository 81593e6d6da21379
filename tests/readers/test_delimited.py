import bz2
import csv
import gzip
import io
import lzma

import pytest
from hypothesis import given
from hypothesis import strategies as st
from xopen import xopen

from qtriage.errors import DataError
from qtriage.readers import PROBLEM, read_batches, read_table

CLEAN = "id,rate,site,label\n007,0.5,Zürich,ok\n7,12.25,Köln,dos\n12e3,-3,,ok\n"
ROWS = [("007", "0.5", "Zürich", "ok"), ("7", "12.25", "Köln", "dos"), ("12e3", "-3", None, "ok")]
HEADER, *LINES = CLEAN.splitlines(keepends=True)
SEMICOLONS = CLEAN.replace(",", ";")

SAVED = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "cp1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line feed": CLEAN.rstrip(),
    "empty rows": "\n" + CLEAN.replace("dos\n", "dos\n\n,,,\n  \n") + ",,,\n\n",
    "title": "Flows of March\n\n" + CLEAN,
    "padded title": "Flows;;;\nBy: the SOC;2024;;\n;;;\n" + SEMICOLONS,
    "title with a comma": "Flows, March\n" + SEMICOLONS,
    "separator hint": "sep=;\n" + SEMICOLONS,
    "repeated header": "".join([HEADER, LINES[0], HEADER, *LINES[1:]]),
    "files joined with their marks": "".join(
        ["\ufeff", HEADER, LINES[0], "\ufeff", HEADER, *LINES[1:]]
    ),
    "spaces in the header": CLEAN.replace(HEADER, " id, rate ,site, label\n"),
    "separator after each row": HEADER + "".join(LINES).replace("\n", ",\n"),
    "ended by Ctrl-Z": CLEAN + "\x1a",
    "line break in a header cell": CLEAN.replace("rate", '"rate\n"'),
    "line breaks in a title": '"Flows\nof\nMarch",,,\n' + CLEAN.replace("id", '"\nid"'),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_saved_file_reads_as_the_clean_one(read, form):
    cells = read(SAVED[form]).cells
    assert cells.columns == ["id", "rate", "site", "label"]
    assert cells.rows() == ROWS


def test_zstd_and_zip_read_as_the_clean_file(read, zipped, tmp_path):
    with xopen(tmp_path / "flows.zst", "wb", threads=0) as file:
        file.write(CLEAN.encode())
    assert read(tmp_path / "flows.zst").cells.rows() == ROWS
    assert read(zipped({"flows.csv": CLEAN, "__MACOSX/._flows.csv": "\0"})).cells.rows() == ROWS


@pytest.mark.parametrize("name", ["flows[1].csv", "flows.csv.gz", "flows.parquet"])
def test_the_file_name_does_not_matter(save, name):
    assert read_table(save(CLEAN, name)).cells.rows() == ROWS


def test_markers_and_a_late_decimal_stay_as_written(read, small_blocks):
    cells = ["1"] * 300 + ["Infinity", "NaN", "-", "?", "-1", "0.5"]
    table = read("rate,label\n" + "".join(f"{cell},a\n" for cell in cells))
    assert table.cells["rate"].to_list() == cells


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_a_first_accent_far_down_is_decoded(read, small_blocks, encoding):
    text = "n,site\r\n" + "1,Oslo\r\n" * 200 + "2,Malmö\r\n" * 40
    assert read(text.encode(encoding)).cells["site"].to_list() == ["Oslo"] * 200 + ["Malmö"] * 40


WESTERN = ["é", "rançongiciel", "Þórsmörk", "hääyö", "5 € “net” ™", "«\xa0été\xa0»", "µs °C"]
OTHER_ALPHABETS = [("Москва", "cp1251"), ("Москва", "koi8-r"), ("επίθεση", "cp1253")]
OTHER_ALPHABETS += [("東京", "cp932"), ("攻撃", "cp932"), ("正常流量", "gbk")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("ending", ["", "\n"])
def test_one_western_word_is_enough_to_decode_a_file(read, encoding, ending):
    for word in WESTERN:
        assert read(f"n,site\n1,{word}{ending}".encode(encoding)).cells["site"].item() == word


@pytest.mark.parametrize(("word", "code_page"), OTHER_ALPHABETS)
def test_another_alphabet_is_read_from_unicode_and_never_as_cp1252(read, word, code_page):
    text = "n,site\n" + "1,Oslo\n" * 3 + f"2,{word}\n"
    for encoding in ("utf-8", "utf-16", "utf-16-le", "utf-16-be"):
        assert read(text.encode(encoding)).cells["site"][-1] == word
    with pytest.raises(DataError, match="Save it as UTF-8"):
        read(text.encode(code_page))


def test_quotation_marks_beside_accents_are_no_other_alphabet(read):
    table = read("note,label\n„süß“…,a\n«été»,b\n".encode("cp1252"))
    assert table.cells["note"].to_list() == ["„süß“…", "«été»"]


def test_a_damaged_file_that_is_marked_as_utf_8_is_not_read_as_cp1252(read):
    with pytest.raises(DataError, match="Save it as UTF-8"):
        read(CLEAN.encode("utf-8-sig") + b"8,1,K\xf6ln,ok\n")


def test_blank_and_repeated_names_are_told_apart(read):
    assert read(",a,a,A\n0,1,2,3\n").cells.columns == ["Unnamed: 0", "a", "a.1", "A"]


def test_names_that_polars_takes_for_patterns_are_columns(read):
    table = read('^a$;*;label\n1,5;"x";a\n2,5;y\n', keep_bad_rows=True)
    assert table.cells.row(0) == ("1,5", "x", "a", None)


@pytest.mark.parametrize(
    ("line", "cause"),
    [("1,2", "has 2 cells"), ("1,2,3,4", "has 4 cells"), ('1,"2,3', "a quote is out of place")],
)
def test_a_bad_line_is_named_or_kept_in_its_place(read, small_blocks, line, cause):
    text = "a,b,c\n" + "1,2,\n" * 100 + f"\n{line}\n4,5,6\n"
    with pytest.raises(DataError, match=f"data, line 103: {cause}"):
        read(text)
    cells = read(text, keep_bad_rows=True).cells
    assert cells[PROBLEM].is_not_null().arg_true().to_list() == [100]
    assert cells.row(-1) == ("4", "5", "6", None)


def test_stray_quotes_do_not_merge_rows(read):
    assert read('a,b\n5" disk,x\n3" disk,y\n').cells["a"].to_list() == ['5" disk', '3" disk']


def test_a_short_row_of_numbered_features_is_refused(read):
    with pytest.raises(DataError, match="line 3: has 2 cells"):
        read("0,1,2,label\n5,6,7,a\n5,6\n")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "the file is empty"),
        ("1.5,2,tcp\n2.5,3,udp\n", "line 1: holds values where the header should be"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cannot be read"),
        (b"\x7fELF" + bytes(range(256)) * 4, "is not text"),
        (b"\xd4\xc3\xb2\xa1" + bytes(40), "is a packet capture"),
    ],
)
def test_what_is_no_table_gets_its_cause(read, content, cause):
    with pytest.raises(DataError, match=cause):
        read(content)


def test_numbers_can_name_columns(read):
    assert read("name,80,443,label\nx,0,1,a\n").cells.columns == ["name", "80", "443", "label"]


def test_one_column_of_words_is_a_table_in_a_csv_file(save):
    assert read_table(save("proto\ntcp\nudp\n", "a.csv")).cells["proto"].to_list() == ["tcp", "udp"]


def test_a_header_alone_is_an_empty_table(read):
    assert read("a,b\n").cells.shape == (0, 2)


CELLS = st.text(st.sampled_from("ab\"',;|\t\n é=#x^"), max_size=6).map(lambda text: f"x^{text}")


@given(
    rows=st.lists(st.tuples(st.integers().map(str), CELLS, CELLS), min_size=2, max_size=25),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    block=st.integers(8, 200),
)
def test_any_written_table_reads_back_at_any_block_size(
    save, rows, separator, quoting, encoding, block
):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting).writerows([("n", "a", "b"), *rows])
    path = save(text.getvalue().encode(encoding))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("qtriage.readers.source.HEAD_BYTES", 64)
        patch.setattr("qtriage.readers.source.BLOCK_BYTES", block)
        patch.setattr("qtriage.readers.delimited.BYTES_A_COLUMN", 0)
        assert [row for table in read_batches(path) for row in table.cells.rows()] == rows
