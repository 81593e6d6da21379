"""Columns and labels from end to end, also for models of 0.1.0 whose columns now read otherwise."""

import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from qtriage import DQNClassifier, load, read
from qtriage.models.file import read_model
from qtriage.server.records import RecordScorer

QUICK = "--set", "steps=60", "--set", "hidden=[8]"
RELEASED = Path(__file__).parent / "released"
"""What 0.1.0 trained on rows.csv with `--keep Duration`, and its verdicts. Never rewritten."""
ROWS = RELEASED / "rows.csv"


def probabilities(verdicts):
    return verdicts.select("^p_.*$").cast(pl.Float64).to_numpy()


@pytest.mark.parametrize("name", ["whole", "sharded"])
def test_a_released_model_reads_its_columns_as_it_learnt_them(qtriage, tmp_path, name):
    folder = shutil.copytree(RELEASED / name, tmp_path / "model")
    expected = probabilities(pl.read_csv(RELEASED / f"{name}.csv"))
    found = probabilities(qtriage("predict", folder, ROWS).csv())
    np.testing.assert_allclose(found, expected, atol=1e-4)

    pl.read_csv(ROWS, infer_schema=False).drop("label").write_csv("new.csv")
    with pytest.raises(ValueError, match="'sp' is missing"):
        load(folder).predict_proba(read("new.csv").X)
    with pytest.warns(UserWarning, match="scored as missing: 'Rate'"):
        found = load(folder).predict_proba(read("new.csv", keep="sp").X)
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_a_released_store_forgets_rows_that_now_read_otherwise(qtriage, saved, tmp_path):
    folder = shutil.copytree(RELEASED / "sharded", tmp_path / "model")
    rows = pl.read_csv(ROWS, infer_schema=False)[1:3]
    assert (rows["Rate"][0], rows["label"][1]) == ("1.2 M", "<none>")
    qtriage("forget", folder, "--rows", saved(rows))
    model = read_model(folder)
    counts = dict(zip(model.classes, model.counts, strict=True))
    assert counts == {"<none>": 9, "benign": 50, "exfil": 9, "review": 10}
    assert model.schema.units == {"Bytes": "count", "Rate": "count", "Duration": "seconds"}
    assert list(model.schema.lists) == ["histogram"]
    qtriage("audit", folder)


def test_an_abstention_is_no_hit_of_a_class_named_review(qtriage):
    verdicts = qtriage("predict", RELEASED / "whole", ROWS).csv()
    abstained = verdicts["confidence"].is_null()
    assert set(verdicts["prediction"].filter(abstained)) == {"review_"}
    assert (pl.read_csv(ROWS)["label"].filter(abstained) == "review").any()
    scores = qtriage("evaluate", RELEASED / "whole", ROWS, "--json").json()
    assert scores["per_class"]["review"]["recall"] == 0


def test_nor_of_one_that_only_the_test_labels_have(qtriage, saved):
    traces = pl.DataFrame({"api": ["NtOpenFile NtClose", "NtDelay NtClose"], "label": ["a", "b"]})
    qtriage("train", saved(pl.concat([traces] * 5)), "-o", "model", *QUICK)
    strange = pl.DataFrame({"api": ["ZwOne ZwTwo"], "label": ["review"]})
    scores = qtriage("evaluate", "model", saved(strange), "--json").json()
    assert scores["per_class"]["review"]["recall"] == 0


def test_quantities_give_one_verdict_by_every_route(qtriage, tmp_path):
    qtriage("train", ROWS, "-o", "model", *QUICK)
    model, text = read_model("model"), pl.read_csv(ROWS, infer_schema=False)
    assert set(model.schema.kinds.values()) == {"number", "category"}
    expected = probabilities(qtriage("predict", "model", ROWS, "--explain").csv())
    typed = text.with_columns(pl.col("histogram").str.split(" ").cast(pl.List(pl.Int64)))
    typed.write_parquet("rows.parquet")
    typed.write_ndjson("rows.jsonl")
    served = RecordScorer(model).score_many(json.dumps(typed.to_dicts()).encode())
    for found in (
        probabilities(qtriage("predict", "model", "rows.parquet").csv()),
        probabilities(qtriage("predict", "model", "rows.jsonl").csv()),
        load("model").predict_proba(typed),
        [list(verdict.probabilities.values()) for verdict in served],
    ):
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_the_note_on_a_placeholder_shows_how_to_make_it_a_class(qtriage, saved):
    path = saved(pl.DataFrame({"size": [1, 5, 9] * 4, "label": ["scan", "-", "dos"] * 4}))
    result = qtriage("inspect", path)
    assert "no label: '-'" in result.err
    assert "'-,other'" in result.err
    Path("map.csv").write_text("-,other\n")
    report = qtriage("inspect", path, "--label-map", "map.csv", "--json").json()
    assert report["classes"] == {"dos": 4, "other": 4, "scan": 4}


def test_a_flag_is_no_id_whatever_its_name(qtriage, saved):
    path = saved(pl.DataFrame({"hash": [0, 1, 1] * 4, "label": ["a", "b"] * 6}))
    assert qtriage("inspect", path, "--json").json()["columns"]["kinds"] == {"hash": "number"}


@pytest.mark.parametrize("through_read", [False, True])
def test_fit_warns_of_each_column_that_it_leaves_out(saved, through_read):
    labels = ["a", "b"] * 20
    X = pl.DataFrame({"size": [1, 2, 3, 4, 5] * 8, "line": range(40), "twin": [0, 1] * 20})
    X = read(saved(X.with_columns(label=pl.Series(labels)))).X if through_read else X
    with pytest.warns(UserWarning, match=r"'line' \(a counter.*'twin' \(another label.*keep"):
        DQNClassifier(steps=1, hidden=[8]).fit(X, labels)
