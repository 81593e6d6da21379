"""Erasure as a team would do it for a customer: files as they come, and evidence at the end."""

import copy
import hashlib
import io
import json
import os
import shutil
import stat
from pathlib import Path

import polars as pl
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from xlsxwriter import Workbook

from qtriage import DQNClassifier, ShardedClassifier, load, read

RELEASED = Path(__file__).parent / "released" / "stores"
SMALL = "--model", "dqn", "--set", "steps=12", "--set", "hidden=[4]", "--jobs", 1
SHARDS = "--shards", 2, "--rare-rows", 0


def sha(number):
    return hashlib.sha256(str(number).encode()).hexdigest()


CUSTOMERS = pl.DataFrame(
    {
        "sha256": [sha(row) for row in range(60)],
        "md5": [sha(row)[::2] for row in range(60)],
        "sample_id": range(100, 160),
        "customer": [f"cust{row % 6}" for row in range(60)],
        "email": [f"user{row}@example.org" for row in range(60)],
        "size": [row % 7 + row // 30 * 3 + row / 100 for row in range(60)],
        "label": ["good"] * 30 + ["bad"] * 30,
    }
)


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    return name


def model_bytes(folder="m"):
    return Path(folder, "model.safetensors").read_bytes()


def holding(text, folder="m"):
    found = []
    for file in filter(Path.is_file, Path(folder).rglob("*")):
        data = file.read_bytes()
        if file.suffix == ".parquet":
            data += pl.read_parquet(io.BytesIO(data)).write_ndjson().encode()
        if text.encode() in data:
            found.append(file.name)
    return found


def report(number, hashed=True):
    calls = [{"api": name} for name in ("NtOpenFile", f"NtCall{number % 2}", f"NtOther{number}")]
    target = {"file": {"sha256": sha(number)} if hashed else {}}
    behaviour = {"processes": [{"pid": 1, "calls": calls}]}
    return json.dumps({"info": {"id": number}, "target": target, "behavior": behaviour})


@pytest.fixture
def train(qtriage):
    def run(*arguments, to="m"):
        shutil.rmtree(to, ignore_errors=True)
        qtriage("train", *arguments, "-o", to, *SMALL, *SHARDS)
        return model_bytes(to)

    return run


@pytest.fixture(scope="session")
def trained_once():
    return {}


@pytest.fixture
def customers(train, saved, trained_once, tmp_path_factory):
    """The model `m`, sharded by customer."""
    if not trained_once:
        folder = tmp_path_factory.mktemp("customers") / "m"
        train(saved(CUSTOMERS), "--shard-by", "customer", "--drop", "email", to=folder)
        trained_once["folder"] = folder
    shutil.copytree(trained_once["folder"], "m")


A, B = sha(1), sha(2)
LISTS = {
    "capitals": f"{A.upper()}\n{B}\n{B.upper()}\n",
    "header": f"SHA256\r\n{A}\r\n{B}\r\n",
    "unknown header": f"Indicator\n{A}\n{B}\n",
    "quotes": f"\"{A}\"\n'{B}'\n",
    "more columns": f'id;hash;note\n1;{A};"a; b"\n2;{B};\n',
    "the customer too": f"customer,artefact\ncust1,{A}\ncust2,{B}\n",
    "title": f"Deletion request\n\nticket,sha256\n7,{A}\n7,{B}\n",
    "no header": f"7,{A}\n8,{B},urgent\n",
    "sha256sum": f"{A}  a.exe\n{B}  b c.exe\n",
    "another hash": f"{A[::2]}\n{B[::2].upper()}\n",
    "either hash": f"md5,sha256\n{A[::2]},\n,{B}\n",
    "another id": "sample_id\n101\n102\n",
    "json": json.dumps([A, B]),
    "json lines": f'{{"sha256": "{A}"}}\n{{"sha256": "{B}"}}\n',
}


@pytest.mark.parametrize("text", LISTS.values(), ids=LISTS)
def test_a_list_as_it_comes_names_its_rows(qtriage, customers, text):
    plain = qtriage("forget", "m", "--ids", write("plain", f"{A}\n{B}"), "--dry-run", "--json")
    found = qtriage("forget", "m", "--ids", write("list", text), "--dry-run", "--json").json()
    assert found["rows"] == 2
    assert set(plain.json()["id_hashes"]) <= set(found["id_hashes"])


@pytest.mark.parametrize("header", [[], [["Requests"], ["when", "sha256"]]])
def test_every_sheet_of_a_workbook_is_read(qtriage, customers, header):
    with Workbook("list.xlsx") as book:
        for hashes in ([A, B], [sha(3)]):
            sheet = book.add_worksheet()
            for line, row in enumerate([*header, *([2027, each] for each in hashes)]):
                sheet.write_row(line, 0, row)
    assert "Would forget 3 rows" in qtriage("forget", "m", "--ids", "list.xlsx", "--dry-run").out


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{A},{B}\n", "2 of its columns hold ids"),
        (f"sha256,note\n{A},x\n,see mail\n", "1 of its rows have no 'sha256'"),
        ("101\n", "'101' cannot be found"),
        ("customer\ncust1\n", "'customer' (and 1 more) cannot be found"),
        ("sha256\n", "nothing to forget"),
    ],
)
def test_a_doubtful_list_erases_nothing(qtriage, customers, text, message):
    assert message in qtriage("forget", "m", "--ids", write("list", text), status=3).err


def test_lists_add_up_and_the_log_tells_why(qtriage, customers):
    both = "--ids", write("a", A), "--ids", write("b", B)
    assert "Forgot 2 rows" in qtriage("forget", "m", *both, "--reason", "ticket 7").out
    assert "Nothing was changed" in qtriage("forget", "m", *both).out
    longer = "forget", "m", "--ids", write("c", "\n".join([A, B[::2], sha(3), sha("never")]))
    assert "--ignore-missing" in qtriage(*longer, status=3).err
    receipt = qtriage(*longer, "--ignore-missing", "--json").json()
    assert [receipt[name] for name in ("rows", "forgotten_before", "missing")] == [1, 2, 1]
    assert "ticket 7" in qtriage("log", "m").out
    log = qtriage("log", "m", "--json").json()["changes"]
    assert log == load("m").log().to_dicts()
    assert [change["rows"] for change in log] == [2, 1]
    assert log[-1]["model_after"] == hashlib.sha256(model_bytes()).hexdigest()
    assert log[-1]["model_after"] in qtriage("inspect", "m").out


def test_audit_says_what_became_of_each_listed_id_and_group(qtriage, customers):
    names = write("names", "\n".join([A.upper(), "cust3", sha(9), "nobody"]))
    assert "3 present" in qtriage("audit", "m", "--absent", names, status=1).out
    erasure = "--ids", write("a", A), "--group", "cust3", "--reason", "ticket 7", "--json"
    receipt = qtriage("forget", "m", *erasure).json()
    record = qtriage("audit", "m", "--absent", names, "--json").json()
    assert [(each["status"], each["erased"], each["reason"]) for each in record["listed"]] == [
        *[("erased", receipt["time"], "ticket 7")] * 3,
        ("no record", None, None),
    ]
    assert record["passed"]
    assert "put back" in " ".join(record["limits"])
    for header in ("customer", "id"):
        qtriage("audit", "m", "--absent", write("groups", f"{header},note\ncust2,x\n"), status=1)
    qtriage("audit", "m", "--absent", write("empty", "\n"), status=3)


def test_a_backup_copied_over_the_folder_fails_until_it_is_erased_again(qtriage, customers, saved):
    shutil.copytree("m", "backup")
    qtriage("forget", "m", "--group", "cust3")
    shutil.copytree("backup", "m", dirs_exist_ok=True)
    found = qtriage("audit", "m", status=1).out
    assert "holds 10 rows that had been forgotten" in found
    assert "not the one that the last receipt names" in found
    new = CUSTOMERS[0].with_columns(sha256=pl.lit(sha("new")), md5=None)
    assert "put back from a copy" in qtriage("add", "m", saved(new)).err
    assert "10 rows that had been forgotten" in qtriage("audit", "m", status=1).out
    qtriage("forget", "m", "--group", "cust3")
    assert "began from another model" in qtriage("audit", "m").err


def test_a_forgotten_hash_or_group_is_refused_in_any_form(qtriage, customers, saved):
    qtriage("forget", "m", "--ids", write("a", A), "--group", "cust3")
    capitals = CUSTOMERS[1].with_columns(pl.col("sha256").str.to_uppercase(), md5=None)
    assert "had been forgotten" in qtriage("add", "m", saved(capitals), status=3).err
    new = saved(CUSTOMERS[3].with_columns(sha256=pl.lit(sha("new")), md5=None))
    assert "The group 'cust3' had been" in qtriage("add", "m", new, status=3).err
    qtriage("add", "m", new, "--allow-forgotten")
    qtriage("audit", "m")
    qtriage("undo", "m")
    qtriage("add", "m", new, status=3)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes")
def test_a_dropped_cell_is_not_stored_and_a_private_model_stays_so(qtriage, customers, saved):
    Path("m/model.safetensors").chmod(0o600)
    qtriage("add", "m", saved(CUSTOMERS[5].with_columns(label=pl.lit("bad"))))
    assert holding("example.org") == []
    assert stat.S_IMODE(Path("m/model.safetensors").stat().st_mode) == 0o600


def test_a_read_only_folder_can_be_examined(qtriage, customers, monkeypatch):
    qtriage("forget", "m", "--ids", write("a", A))

    def refuse(*arguments, **options):
        raise PermissionError(30, "Read-only file system")

    # Modes do not hold root back, so the system's answers are stood in for.
    monkeypatch.setattr("os.access", lambda path, mode: mode != os.W_OK)
    monkeypatch.setattr("filelock.FileLock", refuse)
    qtriage("audit", "m", "--absent", "a")
    qtriage("log", "m")
    qtriage("forget", "m", "--group", "cust3", "--dry-run")
    assert "Read-only" in qtriage("forget", "m", "--group", "cust3", status=1).err
    write(f"m/store/rows-{'0' * 32}.parquet", "left by a killed change")
    assert "interrupted change" in qtriage("audit", "m", status=1).out


def test_no_output_replaces_a_stores_file_or_standard_input(qtriage, customers, saved, monkeypatch):
    qtriage("forget", "m", "--ids", write("a", A))
    other, data = shutil.copytree("m", "other"), saved(CUSTOMERS)
    for file in (Path(other, "store/qtriage-state.json"), *Path(other, "receipts").iterdir()):
        qtriage("predict", "m", data, "-o", file, status=2)
    with data.open() as file:
        monkeypatch.setattr("sys.stdin", file)
        assert "overwrite the input" in qtriage("predict", "m", "-", "-o", data, status=2).err


def test_labels_alone_correct_rows_and_undo_restores_them(qtriage, customers, train, saved):
    before = model_bytes()
    queue = f"sha256,label,suggested,class\n{A.upper()},bad,x,y\n{B},,bad,y\n{sha(3)},Good,x,y\n"
    assert "1 row, in place of 1" in qtriage("add", "m", "--labels", write("queue.csv", queue)).out
    rows = CUSTOMERS.update(CUSTOMERS[1].with_columns(label=pl.lit("bad")), on="sha256")
    options = "--shard-by", "customer", "--drop", "email"
    assert model_bytes() == train(saved(rows), *options, to="fresh")
    assert "Took back 1 row" in qtriage("undo", "m").out
    assert model_bytes() == before
    assert "nothing to undo" in qtriage("undo", "m", status=3).err
    mistakes = {
        f"{A},bad\n{A},good": "two labels",
        "x,bad": "'x' cannot be found",
        "row,label\n1,bad": "needs a column of ids",
    }
    for text, message in mistakes.items():
        assert message in qtriage("add", "m", "--labels", write("bad.csv", text), status=3).err


def test_an_update_that_is_worse_is_not_committed(qtriage, saved, flows):
    saved(flows[::2], "old.csv"), saved(flows[1::4], "new.csv"), saved(flows[3::4], "held.csv")
    qtriage("train", "old.csv", "-o", "m", "--model", "dqn", "--set", "steps=200", *SHARDS)
    before = model_bytes()
    saved(flows[::2].select("id", pl.col("label").shuffle(seed=0)), "wrong.csv")
    refused = qtriage("add", "m", "--labels", "wrong.csv", "--check", "held.csv", status=1)
    assert "beyond noise" in refused.err
    assert (model_bytes(), len(load("m").log())) == (before, 0)
    check = qtriage("add", "m", "new.csv", "--check", "held.csv", "--json").json()["check"]
    evaluated = qtriage("evaluate", "m", "held.csv", "--json").out
    assert f'"macro_f1": {str(check["macro_f1_after"])[:8]}' in evaluated


def test_a_class_goes_from_the_costs_with_its_last_row(qtriage, train, saved):
    rows = pl.concat([CUSTOMERS[:1].with_columns(label=pl.lit("CANARY")), CUSTOMERS[1:]])
    kept = "true,predicted,cost\nbad,good,5\n"
    train(saved(rows), "--costs", write("costs.csv", kept + "CANARY,good,9\nbad,CANARY,2\n"))
    qtriage("forget", "m", "--ids", write("a", sha(0)))
    assert holding("CANARY") == []
    assert model_bytes() == train(saved(rows[1:]), "--costs", write("costs.csv", kept), to="fresh")


def test_a_long_key_does_not_take_its_neighbour_along(qtriage, train, saved):
    keys = [str(2**53), str(2**53 + 1), "tcp", "udp"] * 10
    rows = pl.DataFrame({"key": keys, "size": [1.5] * 40, "label": ["a"] * 20 + ["b"] * 20})
    train(saved(rows))
    assert "Forgot 5 rows" in qtriage("forget", "m", "--rows", saved(rows[1], "row.csv")).out


@pytest.mark.parametrize("hashed", [True, False])
def test_a_sample_is_the_same_in_any_folder(qtriage, train, hashed):
    for number in range(12):
        write(f"reports/{('good', 'bad')[number % 2]}/r{number}.json", report(number, hashed))
    train("reports")
    write("moved/bad/r0.json", report(0, hashed))
    assert "in place of 1 stored" in qtriage("add", "m", "moved").out
    name = sha(0).upper() if hashed else "good/r0.json"
    assert "Forgot 1 row" in qtriage("forget", "m", "--ids", write("a", name)).out
    assert holding("NtOther0") == []
    assert "'good/r0.json' had been forgotten" in qtriage("add", "m", "reports", status=3).err


def test_reports_that_python_has_read_go_by_their_hashes_too(qtriage):
    for number in range(12):
        write(f"reports/{('good', 'bad')[number % 2]}/r{number}.json", report(number))
    data = read("reports")
    model = ShardedClassifier(DQNClassifier(steps=12, hidden=[4]), n_shards=2, n_jobs=1)
    model.fit(data.X[1:], data.y[1:], ids=data.ids[1:])
    model.add(data.X[:1], data.y[:1], ids=data.ids[:1])
    assert model.forget(data.others["sha256"][:2]).rows == 2
    found = model.audit(absent=data.ids[:3]).listed
    assert [each.status for each in found] == ["erased", "erased", "present"]


def test_two_folders_may_each_have_a_file_of_one_name(qtriage, train):
    for number in range(12):
        write(f"reports/{('good', 'bad')[number % 2]}/{number // 2}.json", report(number, False))
    train("reports")
    assert "Forgot 1 row" in qtriage("forget", "m", "--ids", write("a", "good/0.json")).out
    assert "Forgot 0 rows" in qtriage("forget", "m", "--ids", "a").out
    qtriage("audit", "m", "--absent", "a")


def semicolons(labels):
    """Row 0 alone has a decimal point, and row 1 alone fills a column of a file of its own."""
    seconds = ["0.25" if row == 0 else f"{row % 4},5" for row in range(24)]
    lines = {
        row: f"{sha(row)};{row % 5 + 1}.{row * 37:03};{seconds[row]};{label}"
        for row, label in labels.items()
    }
    header, extra = "sha256;bytes;seconds;label", lines.pop(1, None)
    if len(labels) < 5:  # Rows to add must have every column that the model may have learnt.
        rows = [f"{line};" for line in lines.values()] + ([f"{extra};v"] if extra else [])
        return [write("data/a.csv", "\n".join([f"{header};CANARY", *rows]))]
    files = [write("data/a.csv", "\n".join([header, *lines.values()]))]
    return files + ([write("data/b.csv", f"{header};CANARY\n{extra};v")] if extra else [])


def one_comma(labels):
    seconds = ['"0,5"' if row < 2 else f"1.{row * 37:03}" for row in range(24)]
    lines = [f"{sha(row)},{seconds[row]},{label}" for row, label in labels.items()]
    return [write("data/a.csv", "\n".join(["sha256,seconds,label", *lines]))]


def key_case(labels):
    records = []
    for row, label in labels.items():
        record = {
            "sha256": sha(row),
            "bytes": row % 7 + 0.5,
            "proto": f"p{row % 3}",
            "label": label,
        }
        record |= {"canary": 1.5} if row == 1 else {}
        records.append({key.upper() if row in (0, 3) else key: record[key] for key in record})
    return [write("data/a.jsonl", "\n".join(map(json.dumps, records)))]


def report_folders(labels):
    for row, label in labels.items():
        write(f"data/{label}/r{row}.json", report(row))
    return ["data"]


STEPS = st.tuples(
    st.sampled_from(["forget", "add", "relabel", "undo"]),
    st.sets(st.integers(0, 4), min_size=1, max_size=3),
)


@pytest.mark.parametrize("layout", [semicolons, one_comma, key_case, report_folders])
@settings(max_examples=2, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(steps=st.lists(STEPS, min_size=2, max_size=4))
@example(steps=[("relabel", {1, 2}), ("forget", {0, 1}), ("undo", {0})])
def test_the_promise_holds_for_files_as_users_write_them(qtriage, train, layout, steps):
    def files(labels):
        shutil.rmtree("data", ignore_errors=True)
        return layout(dict(sorted(labels.items())))

    other = {"good": "bad", "bad": "good"}
    labels, earlier = {row: ("good", "bad")[row % 2] for row in range(24)}, None
    train(*files(labels))
    for action, rows in steps:
        flipped = {row: other[labels[row]] for row in rows if row in labels}
        if action == "forget":
            qtriage("forget", "m", "--ids", write("ids", "\n".join(map(sha, rows))))
            labels = {row: labels[row] for row in labels.keys() - rows}
            earlier = earlier and {row: earlier[row] for row in earlier.keys() - flipped.keys()}
        elif action == "undo" and earlier:
            qtriage("undo", "m")
            labels, earlier = earlier, None
        elif action == "relabel" and flipped:
            lines = [f"{sha(row)},{label}" for row, label in flipped.items()]
            qtriage("add", "m", "--labels", write("labels.csv", "\n".join(lines)))
            labels, earlier = labels | flipped, labels
        elif action == "add":
            arriving = dict.fromkeys(rows, "bad") | flipped
            qtriage("add", "m", *files(arriving), "--allow-forgotten")
            labels, earlier = labels | arriving, labels
    assert model_bytes() == train(*files(labels), to="fresh")
    for row in set(range(5)) - labels.keys():
        assert holding(sha(row)) == []
    assert 1 in labels or holding("CANARY") + holding("canary") == []


@pytest.fixture
def released(qtriage):
    """A store that release 0.1.0 trained and changed, as `m`."""
    return lambda name: shutil.copytree(RELEASED / name, "m")


def test_a_released_store_keeps_its_ids_and_its_erasures(qtriage, released, train, saved):
    """It dropped `email`, forgot its first three rows, and took the third back."""
    released("hashes")
    rows = pl.read_csv(RELEASED / "hashes.csv")
    other_case = rows.with_columns(md5=pl.Series([each.swapcase() for each in rows["md5"]]))
    state = Path("m/store/qtriage-state.json").read_bytes()
    assert len(qtriage("log", "m", "--json").json()["changes"]) == 4
    record = qtriage("audit", "m", "--absent", saved(other_case[:2]), "--json", status=5).json()
    assert (record["problems"], [each["status"] for each in record["listed"]]) == (
        [],
        ["erased"] * 2,
    )
    assert Path("m/store/qtriage-state.json").read_bytes() == state
    assert "Forgot 2 rows" in qtriage("forget", "m", "--ids", saved(other_case[:4])).out
    assert holding("example.org") == []
    for row in (rows[0], rows[1], other_case[0], other_case[1]):
        assert "had been forgotten" in qtriage("add", "m", saved(row), status=3).err
    assert model_bytes() == train(saved(rows[4:]), "--drop", "email", to="fresh")
    qtriage("audit", "m")
    first = min(Path("m/receipts").iterdir())
    first.write_bytes(first.read_bytes().replace(b'"rows": 1', b'"rows": 2'))
    assert "chain breaks" in qtriage("audit", "m", status=1).out


def test_a_released_store_finds_its_rows_by_their_cells(qtriage, released):
    """It had decimal commas, groups and long keys, and forgot its first and third row."""
    released("cells")
    header, *lines = (RELEASED / "cells.csv").read_text().splitlines()
    for line in lines[1], lines[3]:
        assert (
            "Forgot 1 row" in qtriage("forget", "m", "--rows", write("r", f"{header}\n{line}")).out
        )
    for line in lines[:4]:
        assert "forgotten" in qtriage("add", "m", write("r", f"{header}\n{line}"), status=3).err
    qtriage("audit", "m")


def test_a_released_store_of_reports_finds_them_by_path_and_hash(qtriage, released):
    """It forgot `good/r0.json`."""
    released("samples")
    names = write("a", f"good/r0.json\nbad/r1.json\n{sha(2)}")
    receipt = qtriage("forget", "m", "--ids", names, "--json").json()
    assert (receipt["rows"], receipt["forgotten_before"]) == (2, 1)
    qtriage("audit", "m", "--absent", names)


def test_a_released_store_is_saved_elsewhere_as_it_is(qtriage, released):
    released("hashes")
    load("m").save("saved")
    copy.deepcopy(load("m")).save("copied")
    assert model_bytes("saved") == model_bytes("copied") == model_bytes()
    assert load("saved").log().equals(load("m").log())


def test_a_released_backup_over_a_later_folder_fails(qtriage, released):
    released("hashes")
    qtriage("forget", "m", "--ids", write("a", pl.read_csv(RELEASED / "hashes.csv")["md5"][9]))
    shutil.copytree(RELEASED / "hashes", "m", dirs_exist_ok=True)
    assert "1 row that had been forgotten" in qtriage("audit", "m", status=1).out
