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
