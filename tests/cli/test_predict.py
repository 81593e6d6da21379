import signal
import subprocess
import sys

import msgspec
import numpy as np
import polars as pl
import pytest

from qtriage import load
from qtriage.data.origin import Origin
from qtriage.models.file import read_model, write_model
from qtriage.readers import PROBLEM, Table

CLASSES = ["benign", "brute-force", "exfiltration", "flood", "scan"]
SHARES = [f"p_{name}" for name in CLASSES]


@pytest.fixture
def batches(monkeypatch):
    """Stand in for the readers."""
    return lambda *tables: monkeypatch.setattr(
        "qtriage.pipeline.scoring.read_batches", lambda *_: iter(tables)
    )


def test_each_row_gets_pythons_verdict_in_order(qtriage, saved, flows, model):
    lines, fitted = qtriage("predict", model, saved(flows.drop("label"))).csv(), load(model)
    assert lines.columns == ["id", "src_ip", "prediction", "confidence", *SHARES, "note"]
    assert lines["id", "src_ip"].equals(flows["id", "src_ip"].cast(pl.String))
    assert lines["prediction"].to_list() == fitted.predict(flows).tolist()
    np.testing.assert_allclose(lines[SHARES].cast(float), fitted.predict_proba(flows), atol=1e-5)
    assert all(row["confidence"] == row[f"p_{row['prediction']}"] for row in lines.to_dicts())


def test_headers_match_by_name(qtriage, saved, flows, model):
    messy = flows[flows.columns[::-1]].rename(lambda name: f" {name.upper().replace('_', ' ')}")
    clean = qtriage("predict", model, saved(flows)).csv()
    assert (
        qtriage("predict", model, saved(messy.with_columns(extra=1))).csv().rows() == clean.rows()
    )


def test_a_missing_feature_leaves_the_old_output(qtriage, saved, flows, model, tmp_path):
    (tmp_path / "out.csv").write_text("old")
    path = saved(flows.rename({"packets": "pakets"}))
    result = qtriage("predict", model, path, "-o", "out.csv", status=3)
    assert "'packets' is missing. The nearest name is 'pakets'" in result.err
    assert (tmp_path / "out.csv").read_text() == "old"
    assert sorted(file.name for file in tmp_path.iterdir()) == ["flows.csv", "out.csv"]


def test_no_input_is_overwritten(qtriage, saved, flows, model):
    path = saved(flows)
    for output in "flows.csv", model / "model.safetensors":
        assert "would overwrite" in qtriage("predict", model, path, "-o", output, status=2).err
    assert path.read_text() == flows.write_csv()


def test_unseen_categories_and_bad_cells_are_scored_and_counted(qtriage, saved, flows, model):
    odd = flows.head(4).with_columns(
        service=pl.Series(["quic", "dns", "dns", "dns"]), packets=pl.Series(["1", "many", "3", "4"])
    )
    result = qtriage("predict", model, saved(odd))
    assert "1 row (25.0%) had a category or call that training never saw" in result.err
    assert "scored as missing: 'packets' (1)" in result.err
    assert result.csv()["prediction"].count() == 4
    assert result.csv()["note"].is_null().to_list() == [False, True, True, True]


def test_ids_stay_text_and_cannot_act(qtriage, saved, flows, model):
    ids = ["007", "7", "12e3", "-1", "=1+1", "@x", "-2+3", "\x1b[2J", "<b>"]
    path = saved(flows.head(len(ids)).with_columns(note=pl.Series(ids)))
    lines = qtriage("predict", model, path, "--id", "note").csv()
    expected = ["007", "7", "12e3", "-1", "'=1+1", "'@x", "'-2+3", r"\x1b[2J", "<b>"]
    assert lines["note.1"].to_list() == expected


def test_class_names_cannot_act(qtriage, saved, flows):
    hostile = {"scan": "=cmd|x", "flood": "\x1b]0;[bold]x\x07"}
    path = saved(flows.with_columns(pl.col("label").replace(hostile)))
    shown = [
        qtriage("train", path, "-o", "model", "--set", "steps=200"),
        qtriage("evaluate", "model", path),
        qtriage("inspect", "model"),
        qtriage("predict", "model", path),
    ]
    for result in shown:
        assert r"\x1b]0;[bold]x\x07" in result.out
        assert "\x1b" not in result.out + result.err
    assert "'=cmd|x" in shown[-1].csv()["prediction"]


def test_a_trace_that_the_model_cannot_read_goes_to_review(qtriage, saved):
    traces = ["NtOpenFile NtReadFile NtClose", "CryptGenKey CryptEncrypt NtClose"]
    training = pl.DataFrame({"api": traces * 20, "class": ["reader", "locker"] * 20})
    qtriage("train", saved(training), "-o", "model", "--set", "steps=200")
    new = pl.DataFrame({"api": [traces[1], "Foo Bar NtClose", None], "id": [1, 2, 3]})
    lines = qtriage("predict", "model", saved(new)).csv()
    assert lines["prediction"].to_list() == ["locker", "review", "review"]
    assert lines["note"][2] == "no calls"


def test_unreadable_rows_keep_their_place_across_batches(qtriage, batches, flows, model):
    mixed = flows.head(3).with_columns(pl.Series(PROBLEM, [None, "a.json: cut short", None]))
    lost = pl.DataFrame({"id": ["b"], PROBLEM: ["b.json: empty"]})
    batches(*(Table(cells, "csv") for cells in (mixed, lost, flows.tail(1))))
    result = qtriage("predict", model, "anything")
    assert result.csv()["id", "prediction", "note"].rows() == [
        ("0", "benign", None),
        ("20", None, "a.json: cut short"),
        ("40", "benign", None),
        ("b", None, "b.json: empty"),
        ("19980", load(model).predict(flows.tail(1))[0], None),
    ]
    assert "2 rows (40.0%) could not be read" in result.err


def test_another_sensors_logs_are_refused(qtriage, batches, flows, model):
    write_model(msgspec.structs.replace(read_model(model), origin=Origin(sensor="Zeek")), "zeek")
    batches(Table(flows, "suricata", sensor="Suricata"))
    assert "trained on Zeek rows" in qtriage("predict", "zeek", "anything", status=3).err


def test_a_table_without_rows_gives_the_header_alone(qtriage, saved, flows, model):
    assert qtriage("predict", model, saved(flows.clear())).csv().shape == (0, 10)


def test_predict_loads_no_training_library_and_ends_quietly_at_a_closed_pipe(saved, flows, model):
    path = saved(pl.concat([flows] * 20))
    command = [sys.executable, "-X", "importtime", "-m", "qtriage", "predict", model, path]
    with (
        path.with_suffix(".log").open("w+") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log) as process,
    ):
        assert process.stdout.readline().startswith(b"id,")
        process.stdout.close()
        process.wait()
        log.seek(0)
        lines = log.read().splitlines()
    assert [line for line in lines if not line.startswith("import time:")] == []
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "polars" in imported
    assert imported.isdisjoint({"jax", "sklearn", "scipy", "xgboost", "matplotlib", "pandas"})


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_ends_a_wait_for_a_full_pipe(flows, model, tmp_path):
    pl.concat([flows] * 10).write_csv(data := tmp_path / "many.csv")
    command = [sys.executable, "-m", "qtriage", "predict", model, data]
    # A background job ignores Ctrl-C, and its children would too.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = subprocess.Popen(command, stdout=subprocess.PIPE)
    signal.signal(signal.SIGINT, handler)
    with process:
        process.stdout.read(1)
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=30) == 130
