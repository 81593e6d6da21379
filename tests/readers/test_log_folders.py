import gzip
import json

import pytest

from qtriage.errors import DataError
from qtriage.readers import read_table

ENDS = {"id.orig_h": "10.0.0.1", "id.orig_p": 4000, "id.resp_h": "192.0.2.7", "id.resp_p": 443}


def conn(uid, ts=1000, **fields):
    return {"ts": ts, "uid": uid, **ENDS, "proto": "tcp", "conn_state": "SF", **fields}


def other(uid, ts=1000, **fields):
    return {"ts": ts, "uid": uid, **ENDS, **fields}


def as_tsv(path, *records):
    def cell(value):
        return ",".join(value) if isinstance(value, list) else str(value)

    rows = [["#path", path], ["#fields", *records[0]], *(map(cell, r.values()) for r in records)]
    return "#separator \\x09\n" + "".join("\t".join(row) + "\n" for row in rows)


def as_json(path, *records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize("write", [as_tsv, as_json])
@pytest.mark.parametrize("in_archive", [False, True])
def test_the_rows_of_zeeks_folder_are_its_connections(
    read, save_folder, zipped, executable, write, in_archive
):
    loss = write("capture_loss", {"ts": 1000, "gaps": 0})
    files = {
        **{f"2024-03-01/capture_loss.{hour:02}.log": loss for hour in range(24)},
        "2024-03-01/conn-summary.23.log": ">== Total === 2024-03-01\n   - Connections 1\n",
        "2024-03-01/conn.23.log.gz": gzip.compress(write("conn", conn("C1")).encode()),
        "2024-03-01/weird.23.log": write("weird", other("C1", name="bad_checksum")),
        "current/conn.log": write("conn", conn("C2"), conn("C3")),
        "current/extract_files/one": executable("a.dll", ["Sleep"]),
        "current/stderr.log": "listening on eth0\n",
        "current/stdout.log": "",
    }
    table = read(zipped(files) if in_archive else save_folder(files))
    assert (table.cells["uid"].to_list(), table.sensor) == (["C1", "C2", "C3"], "zeek")
    assert "none come from 'capture_loss.00.log'" in table.notes[-1]


def test_a_log_that_repeats_some_connections_is_passed_over(read, save_folder):
    files = {f"{path}.log": as_tsv(path, conn("C1")) for path in ("conn", "conn_long")}
    assert read(save_folder(files)).cells.height == 1


@pytest.mark.parametrize("write", [as_tsv, as_json])
def test_a_folder_without_connections_says_so(read, save_folder, write):
    folder = save_folder({"dns.log": write("dns", other("C1", query="example.org"))})
    with pytest.raises(DataError, match=r"No connections were found among 'dns\.log'"):
        read(folder)


def test_an_empty_folder_says_so(read, save_folder):
    with pytest.raises(DataError, match="holds no data files"):
        read(save_folder({}))


def test_a_damaged_log_of_connections_is_not_passed_over(read, save_folder):
    text = as_tsv("conn", conn("C1"))
    with pytest.raises(DataError, match=r"conn\.2\.log\.gz: cannot be read"):
        read(save_folder({"conn.1.log": text, "conn.2.log.gz": gzip.compress(text.encode())[:40]}))


def event(kind, flow_id, second=0, **fields):
    time = f"2024-03-01T10:00:{second:02}.000000+0000"
    ends = {"src_ip": "10.0.0.1", "src_port": 4000, "dest_ip": "192.0.2.7", "dest_port": 443}
    flow = {"flow": {"pkts_toserver": 1, "start": time, "end": time}} if kind == "flow" else {}
    return {"timestamp": time, "flow_id": flow_id, "event_type": kind, **ends, **flow, **fields}


def test_the_rows_of_suricatas_folder_are_its_flows(read, save_folder):
    files = {
        "alerts.json": as_json("", event("alert", 1)),
        "eve.json": as_json("", event("alert", 1), event("flow", 1)),
        "fast.log": "03/01/2024-10:00:00.000000  [**] [1:1:1] A rule [**]\n",
    }
    assert read(save_folder(files)).cells["flow_id"].to_list() == ["1"]


def test_a_public_folder_has_the_rows_of_its_conn_log(data):
    folder = data / "stratosphere/008-zeek-mixed"
    cells, alone = read_table(folder).cells, read_table(folder / "conn.log.labeled.gz").cells
    assert cells.select(alone.columns).equals(alone)
    assert (cells.height, cells["label"].null_count()) == (5663, 60)


def to(address):
    return {"id.resp_h": address}


def answer(uid, ts, query, addresses, client="10.0.0.1"):
    return other(uid, ts, query=query, answers=addresses) | {"id.orig_h": client}


DAY = 24 * 3600
NAMED = [
    (conn("D1", 100) | to("10.0.0.53"), "early.example"),
    (conn("S1", 500), "tls.example"),
    (conn("H1", 500), "web.example"),
    (conn("own answer", 500), "early.example"),
    (conn("newer answer", 700), "late.example"),
    (conn("another's answer", 500) | {"id.orig_h": "10.0.0.3"}, "neighbour.example"),
    (conn("IPv6", 500) | to("2001:db8::7"), "early.example"),
    (conn("before any answer", 50), None),
    (conn("stale answer", 3 * DAY), None),
    (conn("no answer", 500) | to("192.0.2.8"), None),
]
ANSWERS = [
    answer("D1", 100, "early.example", ["cdn.example", "192.0.2.7", "2001:db8::7"]),
    answer("D2", 200, "neighbour.example", ["192.0.2.7"], client="10.0.0.2"),
    answer("D3", 600, "late.example", ["192.0.2.7"]),
    answer("D4", 100, "mail.example", ["TXT 20 v=spf1 ip4:192.0.2.8"]),
]


@pytest.mark.parametrize("write", [as_tsv, as_json])
@pytest.mark.parametrize("rows_in_memory", [1, 1000])
def test_connections_are_named_by_their_own_records_or_an_earlier_answer(
    read, save_folder, monkeypatch, write, rows_in_memory
):
    monkeypatch.setattr("qtriage.readers.host_names.ROWS_IN_MEMORY", rows_in_memory)
    files = {
        "1/dns.log.gz": gzip.compress(write("dns", *ANSWERS[:2]).encode()),
        "1/ssl.log": write("ssl", other("S1", 500, server_name="tls.example")),
        **{f"2/conn.{at}.log": write("conn", row) for at, (row, _) in enumerate(NAMED)},
        "2/http.log": write("http", *(other("H1", 500, host="web.example") for _ in range(2))),
        "3/dns.log": write("dns", *ANSWERS[2:]),
    }
    table = read(save_folder(files))
    assert table.cells["name"].to_list() == [name for _, name in NAMED]
    assert "name" in table.carried
    assert "name" in read(table.cells.write_csv()).carried


def test_a_log_that_mixes_records_names_its_connections(read):
    rows, names = zip(*(NAMED[:1] + NAMED[3:]), strict=True)
    assert tuple(read(as_json("", *ANSWERS, *rows)).cells["name"]) == names


def test_a_damaged_log_of_names_costs_only_its_names(read, save_folder):
    cut = gzip.compress(as_tsv("dns", *ANSWERS).encode())[:60]
    table = read(save_folder({"conn.log": as_tsv("conn", conn("C1")), "dns.log.gz": cut}))
    assert table.cells.height == 1
    assert "dns.log.gz: cannot be read" in table.notes[-2]


ADDRESSES = [{"rrname": "cdn.example", "rdata": "192.0.2.7"}]
REPLY = {"src_ip": "10.0.0.53", "src_port": 53, "dest_ip": "10.0.0.1"}


@pytest.mark.parametrize(
    "dns",
    [
        {"dns": {"rrname": "asked.example", "rdata": "192.0.2.7"}, **REPLY},
        {"dns": {"rrname": "asked.example", "answers": ADDRESSES}},
        {"dns": {"rrname": "asked.example", "grouped": {"A": ["192.0.2.7"]}}},
        {"dns": {"queries": [{"rrname": "asked.example"}], "answers": ADDRESSES}, **REPLY},
    ],
)
@pytest.mark.parametrize("layout", ["one file", "a cut line", "rotated"])
def test_suricatas_flows_are_named_by_their_events(read, save_folder, dns, layout):
    events = as_json(
        "",
        event("dns", 1, 5, **dns),
        event("dns", 9, 6, src_ip="10.0.0.2", dns={"rrname": "other", "answers": ADDRESSES}),
        event("tls", 2, 10, tls={"sni": "tls.example"}),
        event("http", 3, 10, http={"hostname": "web.example"}),
    )
    flows = as_json("", *(event("flow", id, 10) for id in (1, 2, 3, 4)), event("flow", 5, 1))
    if layout == "rotated":
        table = read(save_folder({"eve.json": flows, "eve.json.1": events}))
    else:
        table = read(events + flows + ('{"timest' if layout == "a cut line" else ""))
    names = ["asked.example", "tls.example", "web.example", "asked.example", None]
    assert table.cells["name"].to_list() == names
    assert "name" in table.carried
