import gzip
import json

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qtriage.readers import PROBLEM, read_table
from qtriage.readers.reports.call_counts import call_counts
from qtriage.readers.reports.cuckoo import MOST_REPEATS

CALLS = ["NtCreateFile", "CryptEncrypt", "RegSetValueExW"]
WRITTEN = ["C:\\a\\ryuk.exe", "C:\\a\\1.locked", "C:\\b\\2.locked"]
RUN_KEY = "HKCU\\Software\\Microsoft\\Windows\\CurrentVersion\\Run\\x"
COMMAND = "cmd.exe /c vssadmin delete shadows"
NETWORK = {"hosts": ["192.0.2.1"], "domains": [{}], "dns": [{}], "http": [{}], "tcp": [{}]}
API = [{"api": name, "arguments": [{"deep": [1]}]} for name in CALLS]

CAPE = {
    "info": {"version": "2.4-CAPE"},
    "malscore": 9.5,
    "signatures": [{"name": "ransom", "severity": 3}],
    "network": NETWORK,
    "behavior": {
        "processes": [
            {"process_id": 2, "parent_id": 1, "calls": API[:2]},
            {"process_id": 3, "parent_id": 2, "calls": API[2:]},
        ],
        "summary": {
            "write_files": WRITTEN,
            "write_keys": [RUN_KEY],
            "executed_commands": [COMMAND],
        },
    },
}
CUCKOO = {
    "info": {"version": "2.0.7", "score": 9.5},
    "signatures": [{"name": "ransom", "severity": 3}],
    "network": NETWORK,
    "behavior": {
        "processes": [
            {"pid": 9, "ppid": 8, "track": False, "calls": []},
            {"pid": 2, "ppid": 1, "calls": API[:2]},
            {"pid": 3, "ppid": 2, "calls": API[2:]},
        ],
        "summary": {
            "file_written": WRITTEN,
            "regkey_written": [RUN_KEY],
            "command_line": [COMMAND],
        },
    },
}
ANYRUN = {
    "analysis": {"scores": {"verdict": {"score": 9.5}}},
    "incidents": [{"threatLevel": 2}],
    "counters": {"registry": {"write": 1}},
    "modified": {
        "files": [{"filename": name} for name in WRITTEN],
        "registry": [{"key": RUN_KEY, "operation": "WRITE"}],
    },
    "processes": [{"pid": 2, "ppid": 1}, {"pid": 3, "ppid": 2, "commandLine": COMMAND}],
    "network": {
        "connections": [{"ip": "192.0.2.1"}],
        "dnsRequests": [{"domain": "example.org"}],
        "httpRequests": [{}],
    },
}
SPEAKEASY = [
    {
        "apis": [{"api_name": f"KERNEL32.{name}"} for name in CALLS],
        "file_access": [{"event": "write", "path": name} for name in WRITTEN],
        "registry_access": [{"event": "write_value", "path": RUN_KEY}],
        "network_events": {
            "dns": [{"query": "example.org"}],
            "traffic": [{"server": "192.0.2.1", "proto": "tcp.http"}],
        },
        "process_events": [
            {"event": "create", "pid": 3, "cmdline": COMMAND},
            {"event": "thread_create", "pid": 4},
        ],
    }
]
SPEAKEASY_EVENTS = [
    *({"event": "api", "api_name": f"KERNEL32.{name}"} for name in CALLS),
    *({"event": "file_write", "path": name} for name in WRITTEN),
    {"event": "reg_write_value", "path": RUN_KEY},
    {"event": "net_dns", "query": "example.org"},
    {"event": "net_http", "server": "192.0.2.1"},
    {"event": "process_create", "pos": {"pid": 2}, "command_line": COMMAND},
    {"event": "mem_alloc", "path": "C:\\a.exe"},
]
REPORTS = {
    "cape": CAPE,
    "cuckoo": CUCKOO,
    "anyrun": ANYRUN,
    "anyrun in data": {"data": ANYRUN},
    "anyrun in reports": {"reports": ANYRUN},
    "speakeasy": {"entry_points": SPEAKEASY},
    "speakeasy 2": {"entry_points": [{"ep_type": "module_entry", "events": SPEAKEASY_EVENTS}]},
    "speakeasy list": SPEAKEASY,
}
EVERYWHERE = {
    "files_written": 3,
    "files_written_extensions": 2,
    "files_written_folders": 2,
    "files_written_programs": 1,
    "registry_written": 1,
    "registry_autostart": 1,
    "network_hosts": 1,
    "network_domains": 1,
    "network_dns_requests": 1,
    "network_http_requests": 1,
    "network_connections": 1,
}
PROCESSES = {"process_count": 2, "multiprocess_depth": 2, "process_recovery_tools": 1}
FROM_CALLS = {"api_calls": 3, "crypto_encrypt_calls": 1, "api_registry_calls": 1}


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("name", REPORTS)
def test_one_behaviour_gives_one_record_in_every_sandbox(read, name, indent):
    record = read(json.dumps(REPORTS[name], indent=indent)).cells.row(0, named=True)
    sandbox = name.split()[0]
    expected = EVERYWHERE | {"sandbox": sandbox} | ({} if sandbox == "anyrun" else FROM_CALLS)
    expected |= PROCESSES
    assert {key: record[key] for key in expected} == expected
    calls = [call.removeprefix("KERNEL32.") for call in record["api"]]
    assert calls == ([] if sandbox == "anyrun" else CALLS)


@pytest.mark.parametrize("name", ["cape", "cuckoo", "anyrun"])
def test_verdicts_appear_only_on_request_and_file_names_never(read, name):
    assert not [column for column in read(REPORTS[name]).cells.columns if "verdict" in column]
    cells = read(REPORTS[name], verdicts=True).cells
    assert cells.select("verdict_score", "verdict_severe_signatures").row(0) == (9.5, 1)
    assert "ryuk" not in cells.write_json()


def test_sections_may_be_missing_or_null(read):
    cells = read({"info": {}, "target": None, "behavior": {"processes": [], "summary": None}}).cells
    assert cells.select("api", "files_written", "network_hosts").row(0) == ([], 0, 0)


@pytest.mark.parametrize(
    "report",
    [
        {"info": {}, "target": {}},
        {"behavior": {"summary": {"paths_v3": ["C:\\a"]}, "trace": ["NtClose"]}},
        {"data": {"analysis": {}, "status": "in progress", "counters": {}}},
        {"entry_points": []},
        {"entry_points": [{"ep_type": "module_entry", "trace": [{"name": "Sleep"}]}]},
        {"entry_points": [{"events": [{"kind": "call", "name": "Sleep"}]}]},
    ],
)
def test_a_report_with_no_known_section_is_a_problem_and_not_a_row_of_zeros(read, report):
    record = read(report).cells.row(0, named=True)
    assert "has no section" in record[PROBLEM]
    assert record["files_written"] is None


def test_a_lite_report_has_its_processes_in_the_tree(read):
    tree = [{"pid": 7, "parent_id": 1, "children": [{"pid": 8, "children": [{"pid": 9}]}]}]
    cells = read({"behavior": {"processtree": tree}}).cells
    assert cells.select("process_count", "multiprocess_depth").row(0) == (3, 3)


@pytest.mark.parametrize(
    "verdicts",
    [
        {"ttps": [{"ttps": ["T1", "T2"]}, {"ttps": ["T2", "T3"], "mbcs": ["B1"]}]},
        {"ttps": [{"ttp": name} for name in ("T1", "T2", "T2", "T3")]},
        {"signatures": [{"ttp": {"T1": {}, "T2": {}}}, {"ttp": ["T3"]}], "ttps": {"T3": {}}},
    ],
)
def test_each_technique_counts_once(read, verdicts):
    assert read(CAPE | verdicts, verdicts=True).cells["verdict_techniques"].item() == 3


def test_a_summary_stands_in_for_a_missing_trace(read):
    summary = {"files": WRITTEN, "keys": [RUN_KEY], "resolved_apis": ["advapi32.dll.CryptEncrypt"]}
    cells = read({"behavior": {"summary": summary}}).cells
    assert cells.select("files_touched", "registry_touched", "crypto_calls").row(0) == (3, 1, 1)
    counted = read({"behavior": {"apistats": {"7": {"NtClose": 2, "Sleep": 1}}}}).cells
    assert counted["api"].to_list() == [["NtClose", "NtClose", "Sleep"]]
    traced = CAPE | {"behavior": CAPE["behavior"] | {"summary": summary}}
    assert read(traced).cells["api"].to_list() == [CALLS]


@pytest.mark.parametrize(("repeated", "listed"), [(41, 43), (10**12, MOST_REPEATS + 2)])
def test_folded_calls_count_as_often_as_they_were_made(read, repeated, listed):
    calls = [{"api": "CryptEncrypt", "repeated": repeated}, {"api": "NtClose", "repeated": 0}]
    cells = read({"behavior": {"processes": [{"calls": calls}]}}).cells
    assert cells.select("api_calls", "crypto_calls").row(0) == (repeated + 2, repeated + 1)
    assert cells["api"].list.len().item() == listed


def test_cuckoos_moves_and_copies_count_as_in_cape(read):
    cuckoo = {
        "file_moved": [["C:\\x.xls", "C:\\x.enc"], ["C:\\at-reboot", None]],
        "file_copied": [["C:\\me.exe", "D:\\me.exe"]],
        "file_created": ["C:\\note.txt"],
    }
    cape = {
        "read_files": ["C:\\me.exe"],
        "write_files": ["C:\\x.enc", "D:\\me.exe", "C:\\note.txt"],
        "delete_files": ["C:\\x.xls", "C:\\at-reboot"],
    }
    records = [read({"behavior": {"summary": one}}).cells.drop("file") for one in (cuckoo, cape)]
    assert records[0].equals(records[1])
    assert records[0].select("files_read", "files_written", "files_deleted").row(0) == (1, 3, 2)


def test_anyruns_counters_stand_where_its_lists_are_cut_short(read):
    counters = {"files": {"text": 20, "malicious": 2}, "processes": {"total": 60, "monitored": 9}}
    cells = read(ANYRUN | {"counters": counters}).cells
    assert cells.select("files_written", "process_count").row(0) == (22, 9)


@pytest.mark.parametrize(
    ("group", "members", "others"),
    [
        (
            "api_file_calls",
            "NtWriteFile SetFileTime FindFirstFileExW CreateDirectoryW",
            "GetSystemTimeAsFileTime FileTimeToSystemTime GetProfileIntA NtOpenDirectoryObject",
        ),
        (
            "api_network_calls",
            "ws2_32.gethostbyname bind listen accept getaddrinfo sendto FtpPutFileA",
            "SendMessageW ConnectNamedPipe SelectObject BindIoCompletionCallback",
        ),
        ("api_registry_calls", "RegOpenKeyExW NtSetValueKey", "RegisterHotKey NtOpenKeyedEvent"),
    ],
)
def test_a_call_is_counted_for_what_it_does_and_not_for_its_letters(group, members, others):
    names = f"{members} {others}".split()
    assert [name for name in names if call_counts({name: 1})[group]] == members.split()


def test_what_python_writes_beyond_json_is_read(read):
    report = {"behavior": {"summary": {"write_files": ["\ud800.exe"]}}, "entropy": float("nan")}
    assert read(report).cells["files_written_programs"].item() == 1


def test_a_bad_report_is_named_in_its_row_and_the_batch_goes_on(read, save_folder):
    text = json.dumps(CAPE)
    files = {
        "bad/0.json": "",
        "bad/1.json": text[:99],
        "bad/2.json.gz": gzip.compress(text.encode())[:40],
        "bad/3.json": {"error": "not found"},
        "bad/4.json": {"behavior": {"processes": 7}},
        "bad/5.json": "<html>Bad gateway</html>",
        "good/6.json": text,
    }
    table = read(save_folder(files))
    assert table.cells["file"].to_list() == list(files)
    assert table.cells[table.target].to_list() == ["bad"] * 6 + ["good"]
    *problems, last = table.cells[PROBLEM]
    assert all(name in problem for name, problem in zip(files, problems, strict=False))
    assert "behavior.processes" in problems[4]
    assert (last, table.cells["api_calls"][-1]) == (None, 3)


def test_worker_processes_read_what_this_one_reads(read, save_folder, zipped, monkeypatch):
    files = {f"{name}/{at}.json": report for name, report in REPORTS.items() for at in range(3)}
    folder = save_folder(files | {"z/cut.json": "{", "z/in.zip": zipped({"a": json.dumps(CAPE)})})
    here = read(folder).cells
    monkeypatch.setattr("qtriage.readers.samples.BATCH_SAMPLES", 2)
    monkeypatch.setattr("qtriage.workers.count_jobs", lambda jobs: 2)
    monkeypatch.setattr("qtriage.readers.samples._frame", None)  # Workers import their own.
    assert read(folder).cells.equals(here)


def _replaced(value, choices, new):
    """`value` with the part that `choices` lead to replaced."""
    if not choices or not value or not isinstance(value, dict | list):
        return new
    copy = value.copy()
    key = list(copy if isinstance(copy, dict) else range(len(copy)))[choices[0] % len(copy)]
    copy[key] = _replaced(copy[key], choices[1:], new)
    return copy


@settings(max_examples=100)
@given(
    name=st.sampled_from(list(REPORTS)),
    choices=st.lists(st.integers(0, 9), min_size=2, max_size=6),
    new=st.sampled_from([None, 0, -1.5, 10**30, "", "x", [], [None], [[]], {}, {"a": {}}, True]),
)
def test_any_field_of_any_shape_gives_one_row(read, name, choices, new):
    cells = read(_replaced(REPORTS[name], choices, new), verdicts=True, format="report").cells
    assert cells.height == 1
    assert cells["sandbox"].is_null().item() == (PROBLEM in cells.columns)


def test_every_public_report_is_read(data):
    cells = read_table(data / "reports").cells
    assert (cells.height, PROBLEM in cells.columns) == (20, False)
    assert cells["label"].equals(cells["sandbox"])
    assert cells.filter(pl.col("api").list.len() == 0)["sandbox"].to_list() == ["anyrun"] * 2


def test_the_folder_that_suggestions_came_from_is_no_class(read, save_folder):
    names = ["bad/1", "fine/2", "march/3", "march/4"]
    folder = save_folder({f"{name}.json": CAPE for name in names})
    table = read(folder, labels="file,stands_for,label\n3.json,2,bad\n")
    assert table.cells["label"].to_list() == ["bad", "fine", "bad", None]
    assert "'march', so that is no class" in " ".join(table.notes)
    flat = read(folder / "march", labels="file,stands_for,label\n3.json,2,bad\n")
    assert flat.cells["label"].to_list() == ["bad", None]
