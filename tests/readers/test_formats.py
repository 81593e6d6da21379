import gzip
from dataclasses import replace

import polars as pl
import pytest

from qtriage.readers import PROBLEM, Table, formats
from qtriage.readers.protocol import Format, Samples
from qtriage.schema.cells import to_calls
from qtriage.schema.frames import as_frame


def read_alerts(source, options):
    for block in source.blocks():
        lines = [line.split()[1:] for line in block.decode().splitlines()]
        yield Table(pl.DataFrame([dict(p.split("=") for p in line) for line in lines]), "alerts")


def describe_alerts(table, options):
    return replace(table, target="rule", id="seq") if "rule" in table.cells.columns else None


ALERTS = Format(
    "alerts",
    lambda source, options: source.start().startswith(b"alert "),
    read_alerts,
    describe=describe_alerts,
)
DUMPS = Format(
    "dump",
    lambda source, options: source.start().startswith(b"DUMP"),
    samples=Samples(
        lambda source, options: {"size": len(source.whole())}, lambda options: {"size": pl.Int64()}
    ),
)


@pytest.fixture(autouse=True)
def toys(monkeypatch):
    monkeypatch.setattr(formats, "REGISTRY", [ALERTS, DUMPS, *formats.REGISTRY])


@pytest.mark.parametrize("format", [None, "alerts"])
def test_one_line_registers_a_format_of_tables(read, format):
    log = gzip.compress(b"alert seq=1 size=40 rule=scan\nalert seq=2 size=9 rule=dos\n")
    table = read(log, format=format)
    assert (table.format, table.target, table.id) == ("alerts", "rule", "seq")
    assert table.cells.rows() == [("1", "40", "scan"), ("2", "9", "dos")]


def test_a_new_formats_roles_survive_a_conversion(read):
    assert read("seq,size,rule\n1,40,scan\n").target == "rule"


def test_one_line_registers_a_format_of_samples(read, save_folder):
    folder = save_folder({"a/1": b"DUMP\0", "b/2": b"DUMP\0\0\0", "b/3": "x,y\n1,2\n"})
    cells = read(folder).cells
    assert cells.drop(PROBLEM).rows() == [("a/1", "a", 5), ("b/2", "b", 7), ("b/3", "b", None)]
    assert "is read as csv, and the others as dump" in cells[PROBLEM][2]


@pytest.mark.parametrize("joint", [",", " ", ";", "|", "\t", ", ", "', '"])
def test_calls_are_split_alike_in_a_file_a_frame_and_a_list(read, joint):
    calls = ["NtOpenFile", "NtClose", "NtOpenFile"]
    text = joint.join(calls)
    assert read(f"{text}\n{text}\n", format="traces").cells["api"].to_list()[0] == calls
    assert to_calls(pl.Series([text])).to_list() == [calls]
    assert as_frame([text, calls], calls=True)["calls"].to_list() == [calls, calls]
