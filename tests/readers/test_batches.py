import gzip
import io
import json
import os
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qtriage.errors import DataError, SettingsError
from qtriage.readers import FORMATS, PROBLEM, ReadOptions, read_batches, read_table

ZEEK_ROW = "1.5\tC{}\t10.0.0.1\t1\t10.0.0.2\t80\ttcp\t-\t-\t-\t-\tS0\t-\t-\t0\tS\t1\t40\t0\t0\t-\n"
EVE_ROW = '{{"event_type":"flow","flow_id":{},"flow":{{"pkts_toserver":1}}}}\n'
LINES = {
    "csv": ("n,label\n", "{},a\n"),
    "jsonl": ("", '{{"n":{}}}\n'),
    "zeek": ("", ZEEK_ROW),
    "suricata": ("", EVE_ROW),
}


def test_files_are_matched_by_name_whatever_the_case_and_order(save):
    first, second = save("Flow Bytes,label\n1,a\n"), save("LABEL;extra; flow_bytes\nb;x;2\n")
    table = read_table([first, second])
    assert table.cells.to_dict(as_series=False) == {
        "Flow Bytes": ["1", "2"],
        "label": ["a", "b"],
        "extra": [None, "x"],
    }
    assert "do not both have 'extra'" in table.notes[0]


def test_a_folder_or_archive_of_tables_is_read_in_order(save_folder, read, zipped):
    files = {
        "b.csv": "n,label\n2,b\n",
        "a.csv": "n,label\n1,a\n",
        ".DS_Store": "\0",
        "README": "Hi",
    }
    for table in (read(save_folder(files)), read(zipped(files))):
        assert table.cells["n"].to_list() == ["1", "2"]
        assert "README" in table.notes[0]


def test_two_sensors_are_not_mixed(save):
    with pytest.raises(DataError, match="zeek and suricata logs cannot be read together"):
        read_table([save(ZEEK_ROW.format(1)), save(EVE_ROW.format(1))])


def test_a_missing_file_is_named_before_any_row_is_given(save, tmp_path):
    with pytest.raises(DataError, match=r"absent\.csv: no such file"):
        next(read_batches([save("a,b\n1,2\n"), tmp_path / "absent.csv"]))


def test_the_format_can_be_overridden(read):
    assert read("1,2\n3,4\n", format="traces").cells["api"].to_list() == [["1", "2"], ["3", "4"]]
    with pytest.raises(SettingsError, match=r"choose from .*csv"):
        read("a,b\n", format="cvs")


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_standard_input_reads_as_a_file(monkeypatch, pack):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(pack(b"a;b\n1;2\n"))))
    assert read_table("-").cells.rows() == [("1", "2")]


@pytest.mark.parametrize("format", LINES)
def test_a_large_compressed_file_comes_in_small_batches(save, small_blocks, format):
    header, row = LINES[format]
    path = save(gzip.compress((header + "".join(map(row.format, range(120)))).encode()))
    heights = [table.cells.height for table in read_batches(path)]
    assert sum(heights) == 120
    assert max(heights) < 60


@pytest.mark.parametrize("format", LINES)
def test_a_pipe_gives_each_whole_line_as_it_arrives(monkeypatch, format):
    header, row = LINES[format]
    reading, writing = os.pipe()
    with os.fdopen(reading) as stdin, os.fdopen(writing, "w") as pipe:
        monkeypatch.setattr(sys, "stdin", stdin)
        batches = read_batches("-", ReadOptions(keep_bad_rows=True))

        def send(text):
            print(text, end="", file=pipe, flush=True)
            return next(batches)

        first = send(header + row.format(1) + row.format(2)[:3])
        assert (first.format, first.cells.height) == (format, 1)
        assert send(row.format(2)[3:]).cells.columns == first.cells.columns
        assert "standard input, line" in send("garbage\n").cells[PROBLEM].item()
        assert PROBLEM not in send(row.format(3)).cells.columns


def test_reading_csv_loads_no_other_format_library(save):
    script = (
        "import sys; from qtriage.readers import read_table; read_table(sys.argv[1]);"
        "print({'charset_normalizer', 'pefile', 'python_calamine', 'pandas'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, save("a,b\n1,2\n")]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "set()\n"


SOUND = [
    *((header + row.format(1) + row.format(2)).encode() for header, row in LINES.values()),
    b"#separator \\x09\n#fields\tts\tid.orig_h\tconn_state\n1\ta\\x41\tS0\n#close\n",
    b"@relation r\n@attribute a real\n@attribute b {x,y}\n@data\n1,'x'\n",
    b'hash;t_0;t_1;t_2;rate\nh;"1";2;3;0,5\n',
    b"NtOpenFile NtClose\nNtClose NtClose\n",
    json.dumps({"behavior": {"processes": [{"pid": 1, "calls": [{"api": "A"}]}]}}).encode(),
    json.dumps([{"apis": [{"api_name": "A"}], "network_events": {"dns": [{}]}}]).encode(),
    json.dumps([{"a": [1], "b": {"c": 1}}, {"a": [], "b": None}]).encode(),
    gzip.compress(b"a,b\n1,2\n", mtime=0),
]


@settings(max_examples=200)
@given(
    sound=st.sampled_from(SOUND),
    place=st.floats(0, 1),
    cut=st.integers(0, 12),
    damage=st.binary(max_size=4) | st.text('\n\r\t",;#{}[]:\\0 a', max_size=4).map(str.encode),
    format=st.none() | st.sampled_from(FORMATS),
    keep_bad_rows=st.booleans(),
)
def test_damage_gives_a_table_or_a_message(save, sound, place, cut, damage, format, keep_bad_rows):
    at = int(place * len(sound))
    path = save(sound[:at] + damage + sound[at + cut :])
    try:
        table = read_table(path, ReadOptions(format=format, keep_bad_rows=keep_bad_rows))
    except DataError as error:
        outcome = str(path) in str(error)
    else:
        outcome = {*table.label_columns, *table.carried, *table.kinds} <= set(table.cells.columns)
    assert outcome
