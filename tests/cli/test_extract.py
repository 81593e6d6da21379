import json

import polars as pl
import pytest

from qtriage.readers import PROBLEM, read_table


@pytest.fixture
def reports(tmp_path):
    for label, calls in {"=bad": ["CryptEncrypt", "NtClose"], "good": ["Sleep", "NtClose"]}.items():
        (tmp_path / "reports" / label).mkdir(parents=True)
        report = {"behavior": {"processes": [{"calls": [{"api": name} for name in calls]}]}}
        (tmp_path / "reports" / label / "1.json").write_text(json.dumps(report))
    (tmp_path / "reports/good/2.json").write_text("{")
    return tmp_path / "reports"


def test_each_report_is_a_line_that_cannot_act_in_a_spreadsheet(qtriage, reports):
    result = qtriage("extract", reports)
    assert result.csv().select("label", "crypto_calls", "api").rows()[:2] == [
        ("'=bad", "1", "CryptEncrypt NtClose"),
        ("good", "0", "Sleep NtClose"),
    ]
    assert "2.json" in result.csv()[PROBLEM][2]
    assert "2.json" in result.err


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.jsonl"])
def test_the_table_reads_back_with_its_roles(qtriage, reports, name):
    qtriage("extract", reports, "-o", name)
    before, after = read_table(reports), read_table(name)
    for role in ("target", "id", "carried", "excluded", "kinds"):
        assert getattr(after, role) == getattr(before, role)
    assert after.cells["api_calls"].cast(pl.Int64).to_list() == [2, 2, None]


def test_parquet_holds_the_numbers_of_a_log_as_numbers(qtriage, tmp_path):
    (tmp_path / "conn.log").write_text('{"id.orig_h":"::1","conn_state":"S0","orig_pkts":3}\n')
    qtriage("extract", "conn.log", "-o", "out.parquet")
    assert pl.read_parquet("out.parquet")["orig_pkts"].to_list() == [3]


def test_nothing_is_written_over_an_input_or_from_nothing(qtriage, reports, tmp_path):
    (tmp_path / "a.csv").write_text("a;b\n1;2\n")
    assert "would overwrite" in qtriage("extract", "a.csv", "-o", "a.csv", status=2).err
    assert "must end in" in qtriage("extract", "a.csv", "-o", "a.xls", status=2).err
    assert "2.json" in qtriage("extract", reports / "good/2.json", "-o", "a.csv", status=3).err
    assert (tmp_path / "a.csv").read_text() == "a;b\n1;2\n"
