import shutil
import signal
import time

import numpy as np
import pandas as pd
import polars as pl
import pytest

from qtriage import DQNClassifier, load, read
from qtriage.models.file import read_model

QUICK = "--set", "steps=200"


def test_train_says_what_it_did_with_each_column(qtriage, saved, flows):
    result = qtriage("train", saved(flows), "-o", "model", "--drop", "STATE", *QUICK)
    lines = {" ".join(line.split()) for line in result.out.splitlines()}
    assert lines >= {
        "learnt as category service",
        "learnt as number duration, packets, bytes_sent, bytes_received, recent_flows",
        "left out: an id id",
        "left out: an address src_ip",
        "left out: dropped on request state",
    }


def test_keep_overrides_the_guard(qtriage, saved, flows):
    qtriage("train", saved(flows), "-o", "model", "--keep", "src_ip", *QUICK)
    assert read_model("model").schema.kinds["src_ip"] == "category"


def test_the_command_read_and_pandas_give_one_model(saved, flows, model):
    data, frame = read(saved(flows)), pd.read_csv(saved(flows))
    expected = load(model).predict_proba(data.X)
    for X, y in (data.X, data.y), (frame.drop(columns="label"), frame["label"]):
        fitted = DQNClassifier(random_state=0, steps=200).fit(X, y)
        np.testing.assert_array_equal(fitted.predict_proba(X), expected)


def test_spellings_merge_unlabelled_rows_are_counted_and_one_row_is_a_class(qtriage, saved, flows):
    labels = flows["label"].clone().scatter([0, 1, 2, 3, 4], [" Benign", "", "_", None, "worm"])
    result = qtriage("train", saved(flows.with_columns(labels)), "-o", "model", *QUICK)
    assert "' Benign' and 'benign' are one class" in result.err
    assert "Left out 3 rows with no label" in result.err
    trained = read_model("model")
    counts = dict(zip(trained.classes, trained.counts, strict=True))
    assert (counts["benign"], counts["worm"], len(counts)) == (796, 1, 6)


def test_odd_cells_are_counted_and_retype_nothing(qtriage, saved, flows):
    packets = (
        flows["packets"].cast(str).scatter([0, 1, 2, 3, 999], ["Infinity", "?", "-", "x", "0.5"])
    )
    result = qtriage("train", saved(flows.with_columns(packets)), "-o", "model", *QUICK)
    assert "Missing: 2 cells, in 'packets'" in result.err
    assert "Infinite: 1 cell, in 'packets'" in result.err
    assert "taken as missing: 1 cell, in 'packets'" in result.err
    assert read_model("model").schema.kinds["packets"] == "number"


@pytest.mark.parametrize(
    ("change", "options", "status", "cause"),
    [
        (None, [], 3, "absent.csv"),
        (lambda rows: rows, ["--target", "lable"], 3, "nearest name is 'label'"),
        (lambda rows: rows.rename({"label": "kind"}), [], 3, "--target"),
        (lambda rows: rows.head(50), ["--benign", "benign", "--max-false-alarms", "9%"], 2, "one"),
        (lambda rows: rows.clear(), [], 3, "no rows"),
        (lambda rows: rows.with_columns(label=None), [], 3, "No row has a label"),
        (lambda rows: rows, ["--target", "id"], 3, "not a column of classes"),
        (lambda rows: rows, ["--drop", "stat"], 3, "nearest name is 'state'"),
        (lambda rows: rows, ["--keep", "label"], 2, "is the label"),
        (lambda rows: rows, ["--set", "step=5"], 2, "Did you mean 'steps'"),
        (lambda rows: rows, ["--set", "steps"], 2, "NAME=VALUE"),
        (lambda rows: rows, ["--set", "seed=1"], 2, "--seed"),
        (lambda rows: rows, ["-o", "flows.csv"], 2, "is a file"),
    ],
)
def test_a_refusal_names_the_cause_and_spares_the_old_model(
    qtriage, saved, flows, model, tmp_path, change, options, status, cause
):
    old = shutil.copytree(model, tmp_path / "model") / "model.safetensors"
    path = saved(change(flows)) if change else "absent.csv"
    output = [] if "-o" in options else ["-o", "model"]
    assert cause in qtriage("train", path, *output, *options, status=status).err
    assert old.read_bytes() == (model / old.name).read_bytes()


def test_ctrl_c_ends_quietly_and_saves_nothing(qtriage, saved, flows, monkeypatch, tmp_path):
    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr("qtriage.pipeline.fitting.fit", interrupt)
    assert qtriage("train", saved(flows), "-o", "model", status=130).err.strip() == ""
    assert not (tmp_path / "model").exists()


def test_a_port_that_alone_predicts_the_label_is_learnt_with_a_note(qtriage, saved, flows):
    ports = flows.with_columns(dst_port=pl.col("label").rank("dense") * 100 + pl.col("id") % 3)
    result = qtriage("train", saved(ports), "-o", "model", *QUICK)
    assert "'dst_port' alone predicts the label" in result.err
    assert read_model("model").schema.kinds["dst_port"] == "category"


def test_the_demo_calls_its_flows_synthetic_and_can_save_them(qtriage, tmp_path):
    result = qtriage("demo", "--save", "flows.csv")
    assert "synthetic" in result.out
    rarest = next(line.split() for line in result.out.splitlines() if line.startswith("exfil"))
    assert float(rarest[4]) > 0.7
    assert pl.read_csv(tmp_path / "flows.csv").height == 20_000


def test_names_that_look_like_patterns_are_plain_names(qtriage, saved, flows, model):
    expected = qtriage("predict", model, saved(flows)).csv()["prediction"]
    path = saved(flows.rename({"service": "*", "packets": "^GET .*$", "label": "^y$"}))
    qtriage("train", path, "-o", "model", "--target", "^y$", *QUICK)
    assert qtriage("predict", "model", path).csv()["prediction"].equals(expected)


def test_a_ctrl_c_that_python_drops_in_a_destructor_still_stops_training(
    qtriage, saved, flows, monkeypatch
):
    class Interrupted:
        def __del__(self):
            raise KeyboardInterrupt

    def train_slowly(*arguments, **options):
        Interrupted()
        for _ in range(500):
            time.sleep(0.01)

    monkeypatch.setattr("qtriage.pipeline.fitting.fit", train_slowly)
    # A test run in the background starts with the signal ignored.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert qtriage("train", saved(flows), "-o", "model", status=130).out == ""
    finally:
        signal.signal(signal.SIGINT, handler)
