import gzip

import pytest

from qtriage.errors import DataError
from qtriage.readers import PROBLEM, limits


@pytest.fixture
def low_limits(monkeypatch):
    monkeypatch.setattr(limits, "RATIO_FREE_BYTES", limits.MIB)
    monkeypatch.setattr(limits, "LINE_BYTES", 3 * limits.MIB)
    monkeypatch.setattr(limits, "DOCUMENT_BYTES", 4 * limits.MIB)


def test_a_bomb_is_refused(read, zipped, low_limits):
    text = b"a,b\n" + b"0,0\n" * 2_000_000
    for packed in (
        gzip.compress(text),
        zipped({"a.csv": text}),
        zipped({"[Content_Types].xml": text}),
    ):
        with pytest.raises(DataError, match="unpacks to over 500 times its size"):
            read(packed)


def test_a_small_file_may_have_any_ratio(read):
    assert read(gzip.compress(b"a,b\n" + b"0,0\n" * 500_000)).cells.height == 500_000


def test_an_endless_line_is_refused(read, low_limits):
    with pytest.raises(DataError, match="a line is larger than the limit of 3 MiB"):
        read(b"a,b\n" + b"0" * 5 * limits.MIB)


def test_an_outsize_report_is_refused_in_its_row(read, low_limits):
    cells = read({"behavior": {}, "strings": ["x" * 1000] * 5000}).cells
    assert "larger than the limit of 4 MiB" in cells[PROBLEM].item()


def test_too_many_columns_are_refused(read):
    with pytest.raises(DataError, match="the limit is 100,000"):
        read(",".join(f"c{n}.5" for n in range(100_001)) + "\n1\n")


def test_archives_nest_only_so_deep(read, zipped):
    twice = zipped({"a.zip": zipped({"a.csv": "a,b\n1,2\n"})})
    assert read(twice).cells.height == 1
    with pytest.raises(DataError, match="nested deeper than the limit of 2"):
        read(zipped({"b.zip": twice}))


@pytest.mark.parametrize("depth", [200, 100_000])
def test_deep_json_lines_are_refused(read, depth):
    with pytest.raises(DataError, match="nested deeper than the limit"):
        read('{"a":1}\n' + '{"a":' * depth + "1" + "}" * depth + "\n")


def test_a_deep_report_is_refused_in_its_row(read):
    cells = read('{"behavior":{},"debug":' + "[" * 2_000_000 + "]" * 2_000_000 + "}").cells
    assert "nested deeper than the limit" in cells[PROBLEM].item()
