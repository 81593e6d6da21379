import polars as pl
import pytest
from sklearn.metrics import f1_score, roc_auc_score

from qtriage import load


def test_json_has_the_scores_of_pythons_verdicts(qtriage, saved, flows, model):
    scores = qtriage("evaluate", model, saved(flows), "--json").json()
    expected = f1_score(flows["label"].to_list(), load(model).predict(flows), average="macro")
    assert (scores["rows"], scores["macro_f1"]) == (1000, pytest.approx(expected))
    assert [each["support"] for each in scores["per_class"].values()] == [4, 11, 55, 130, 800]


def test_labels_are_cleaned_as_in_training(qtriage, saved, flows, model):
    clean = qtriage("evaluate", model, saved(flows), "--json").json()
    shouted = flows.with_columns(label=" " + pl.col("label").str.to_uppercase())
    path = saved(pl.concat([shouted, flows.head(2).with_columns(label=pl.lit("_"))]))
    result = qtriage("evaluate", model, path, "--json")
    assert result.json()["per_class"] == clean["per_class"]
    assert "Left out 2 rows with no label" in result.err


def test_a_class_never_trained_on_is_missed_and_named(qtriage, saved, flows, model):
    result = qtriage(
        "evaluate", model, saved(flows.with_columns(pl.col("label").replace("scan", "x")))
    )
    assert ["x", "55", "0.000", "0.000", "0.000"] in [
        row.split()[:5] for row in result.out.split("\n")
    ]
    assert "counted as missed: 'x'" in result.err
    assert "not in the means: 'scan'" in result.err


def test_many_classes_show_the_commonest_mistakes(qtriage, saved, flows, model):
    many = flows.with_columns(label=pl.format("family {}", pl.col("id") % 1220))
    assert "family 0 taken for benign" in qtriage("evaluate", model, saved(many)).out


def test_data_without_labels_and_a_missing_model_are_named(qtriage, saved, flows, model):
    path = saved(flows.drop("label"))
    assert "no label column 'label'" in qtriage("evaluate", model, path, status=3).err
    assert "absent" in qtriage("evaluate", "absent", path, status=4).err


def test_a_model_remembers_its_label_map(qtriage, saved, flows, tmp_path):
    (tmp_path / "map.csv").write_text("Scan,benign\nexfiltration,\n")
    mapped = "--label-map", "map.csv"
    qtriage("train", saved(flows), "-o", "merged", "--set", "steps=20", *mapped)
    given = qtriage("evaluate", "merged", "flows.csv", "--json", *mapped).json()
    remembered = qtriage("evaluate", "merged", "flows.csv", "--json").json()
    assert (remembered["rows"], remembered["per_class"]["benign"]["support"]) == (996, 855)
    assert remembered["per_class"] == given["per_class"]


def test_a_model_of_one_class_is_judged_by_its_novelty(qtriage, saved, flows):
    qtriage("train", saved(flows[::2].filter(label="benign"), "benign.csv"), "-o", "one")
    data, is_threat = saved(flows[1::2]), flows[1::2]["label"] != "benign"
    found = qtriage("evaluate", "one", data, "--json", "--html", "report.html").json()
    novelty = qtriage("predict", "one", data).csv()["novelty"].cast(float)
    assert found["roc_auc"] == pytest.approx(roc_auc_score(is_threat, novelty), abs=1e-3)
    assert (found["roc_auc"] > 0.7, found["log_loss"]) == (True, None)
    assert "one class" in qtriage("export", "one", "--onnx", "one.onnx", status=2).err
