import json
import re

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qtriage.errors import DataError
from qtriage.readers import PROBLEM, read_table
from qtriage.readers.zeek import FIELDS

SCAN = "1700000000.250000 C1 10.0.0.1 4000 10.0.0.2 23 tcp - - - - S0 T F 0 S 1 40 0 0 (empty)"
SCAN = dict(zip(FIELDS, SCAN.split(), strict=True))


def log(*rows, unset="-"):
    head = f"#separator \\x09\n#empty_field\t(empty)\n#unset_field\t{unset}\n#path\tconn\n"
    lines = [["#fields", *rows[0]], *(row.values() for row in rows), ["#close", "2024"]]
    return head + "".join("\t".join(line) + "\n" for line in lines)


def test_a_scan_is_kept_with_its_unset_fields_and_roles(read):
    table = read(log(SCAN))
    assert table.cells.select("duration", "orig_bytes", "orig_pkts").rows() == [(None, None, "1")]
    assert (table.format, table.sensor, table.id, table.notes) == ("zeek", "zeek", "uid", ())
    assert table.carried == ("ts", "id.orig_h", "id.orig_p", "id.resp_h")
    assert (table.kinds["id.resp_p"], table.kinds["duration"]) == ("category", "number")


def test_each_header_of_a_joined_log_sets_columns_and_markers(read):
    backwards = dict(reversed(SCAN.items())) | {"service": "NONE", "history": "-"}
    cells = read("### A banner\n" + log(SCAN) + log(backwards, unset="NONE")).cells
    assert cells.select("id.resp_p", "service", "history").rows() == [
        ("23", None, "S"),
        ("23", None, "-"),
    ]


@pytest.mark.parametrize("time", [1700000000.25, 1700000000250, "2023-11-14T22:13:20.250000Z"])
def test_json_reads_as_tsv(read, time):
    record = {key: int(v) if v.isdigit() else v for key, v in SCAN.items() if v != "-"}
    record |= {"ts": time, "local_orig": True, "local_resp": False, "tunnel_parents": []}
    cells = read(json.dumps(record) + "\n").cells
    assert float(cells["ts"].item()) == 1700000000.25
    assert cells.drop("ts").equals(read(log(SCAN)).cells.drop("ts"))


def test_a_field_that_the_whole_file_lacks_is_unset_with_one_note(read, small_blocks):
    old = {key: value for key, value in SCAN.items() if key != "local_resp"}
    table = read(log(*[old] * 20))
    assert table.cells["local_resp"].null_count() == 20
    assert [note.partition(": ")[2] for note in table.notes] == [
        "has no local_resp; read as unset."
    ]


def test_a_log_that_ends_mid_line_loses_only_that_line_and_says_so(read):
    text = log(SCAN, SCAN).partition("#close")[0][:-30]
    table = read(text)
    assert table.cells.height == 1
    assert "line 7" in table.notes[0]
    assert read(text, keep_bad_rows=True).cells[PROBLEM].is_null().to_list() == [True, False]
    with pytest.raises(DataError, match="line 7: has"):
        read(text + "\n")


def test_the_tail_of_a_log_has_the_default_fields(read):
    assert read("\t".join(SCAN.values()) + "\n").cells.equals(read(log(SCAN)).cells)


def test_another_zeek_log_is_refused(read):
    with pytest.raises(DataError, match=r"not conn\.log"):
        read(log({"ts": "1.0", "uid": "C1", "query": "example.org"}))


def test_benign_rows_keep_their_class_under_either_label(read):
    rest = {key: value for key, value in SCAN.items() if key != "tunnel_parents"}
    labels = ["Benign   -", "Malicious   C&C", "Malicious   -", "Unknown   (empty)"]
    labels.append("Background   Scanner")
    table = read(
        log(*(rest | {"tunnel_parents   label   detailedlabel": f"-   {x}"} for x in labels))
    )
    assert (table.target, table.label_columns) == ("label", ("label", "detailed-label"))
    assert table.cells.select(table.label_columns).rows() == [
        ("Benign", "Benign"),
        ("Malicious", "C&C"),
        ("Malicious", None),
        (None, None),
        (None, None),
    ]


@given(
    st.lists(
        st.text(st.sampled_from('ax1"#\\\t\n ;é'), min_size=1, max_size=8), min_size=1, max_size=5
    )
)
def test_escapes_are_undone_and_quotes_are_text(read, services):
    def escaped(text):
        return "".join(
            chr(b) if 32 <= b < 127 and b != 92 else f"\\x{b:02x}" for b in text.encode()
        )

    cells = read(log(*(SCAN | {"service": escaped(service)} for service in services))).cells
    assert cells["service"].to_list() == services


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize("write", [log, lines])
def test_field_names_with_underscores_read_as_with_dots(read, write):
    table = read(write({key.replace(".", "_"): value for key, value in SCAN.items()}))
    clean = read(write(SCAN))
    assert table.cells.equals(clean.cells)
    assert (table.kinds, table.carried, table.sensor) == (clean.kinds, clean.carried, "zeek")


def test_a_sites_own_fields_are_not_features_but_a_converted_tables_are(read):
    row = {"_system_name": "east", **SCAN, "vlan": "7", "label": "Benign"}
    usual = read(log(SCAN)).excluded.keys()
    assert read(log(row)).excluded.keys() - usual == {"_system_name", "vlan"}
    assert read(pl.DataFrame(row).write_csv()).excluded.keys() - usual == {"_system_name"}


def test_services_have_one_order(read):
    rows = [SCAN | {"service": service} for service in ("ssl,smtp", "smtp,ssl", "dns")]
    assert read(log(*rows)).cells["service"].to_list() == ["smtp,ssl", "smtp,ssl", "dns"]


def test_icmps_type_and_code_are_categories(read):
    table = read(log(SCAN, SCAN | {"proto": "icmp", "id.orig_p": "3", "id.resp_p": "13"}))
    assert table.cells.select("icmp_type", "icmp_code").rows() == [(None, None), ("3", "13")]
    assert table.kinds["icmp_type"] == table.kinds["icmp_code"] == "category"


@pytest.mark.parametrize(("before", "after"), [("\t", ""), ("  ", ""), ("", "\t\t")])
def test_stray_blanks_around_the_header_change_nothing(read, before, after):
    text = re.sub("(?m)^#.*", lambda line: before + line[0] + after, log(SCAN))
    assert read(text).cells.equals(read(log(SCAN)).cells)


def test_iot_23s_joined_labels_are_parted_in_a_converted_table(read):
    rest = {key: value for key, value in SCAN.items() if key != "tunnel_parents"}
    labels = ["-   Benign   -", "(empty)   Malicious   Okiru"]
    rows = [rest | {"tunnel_parents   label   detailed-label": text} for text in labels]
    table = read(pl.DataFrame(rows).write_csv())
    assert table.cells.select("tunnel_parents", table.target, "detailed-label").rows() == [
        (None, "Benign", "Benign"),
        (None, "Malicious", "Okiru"),
    ]


QUERY = {key: SCAN[key] for key in FIELDS[:7]} | {"uid": "C2", "query": "example.org"}
MIXED = {
    "JSON": lines(*[QUERY] * 60, SCAN, QUERY),
    "JSON with paths": lines(*[QUERY | {"_path": "dns"}] * 60, SCAN | {"_path": "conn"}, QUERY),
    "TSV": log(*[QUERY] * 60) + log(SCAN) + log(QUERY),
}


@pytest.mark.parametrize("name", MIXED)
def test_other_records_among_connections_are_counted_and_never_sound_rows(read, name):
    table = read(MIXED[name])
    assert (table.cells["uid"].to_list(), table.sensor) == (["C1"], "zeek")
    assert "query" not in table.cells.columns
    assert "61 records are not connections" in table.notes[0]
    problems = read(MIXED[name], keep_bad_rows=True).cells[PROBLEM]
    assert problems.is_null().arg_true().to_list() == [60]
    assert "not a connection" in problems[0]


def test_the_model_settles_how_json_is_read(read):
    assert read(lines(QUERY)).format == "jsonl"
    alone = read(lines(QUERY), features={"conn_state": "category"}, keep_bad_rows=True)
    assert "not a connection" in alone.cells[PROBLEM].item()
    record = {key.replace(".", "_"): value for key, value in SCAN.items()} | {"local_orig": True}
    plain = read(lines(record), features={"id_resp_p": "number", "conn_state": "category"})
    assert plain.cells.select("id_resp_p", "local_orig").row(0) == ("23", "true")


def test_other_records_in_a_converted_table_are_problems(read):
    problems = read(pl.DataFrame([SCAN, QUERY]).write_csv()).cells[PROBLEM]
    assert problems.is_null().to_list() == [True, False]


def test_the_public_logs_share_their_features(data):
    iot = read_table(data / "iot-23/conn.log.labeled.gz")
    assert iot.cells.height == 23_145
    assert [(iot.cells[name] == "Benign").sum() for name in iot.label_columns] == [1923, 1923]
    tables = [read_table(path) for path in sorted((data / "zeek").iterdir())]
    assert [table.cells.height for table in tables] == [766, 50, 360, 34]
    assert all(table.kinds == iot.kinds for table in tables)
