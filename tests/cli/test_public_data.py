"""The public data sets, as they are published."""

import polars as pl
import pytest

from qtriage.models.file import read_model

QUICK = "--set", "steps=50"
UNSW = "unsw-nb15/UNSW_NB15_testing-set.csv.gz"
IOT_23 = "iot-23/conn.log.labeled.gz"


@pytest.mark.parametrize(
    ("file", "options", "rows"),
    [
        ("nsl-kdd/KDDTrain+.txt.gz", [], 125_973),
        ("nsl-kdd/KDDTest+.txt.gz", ["--target", "attack"], 22_544),
        ("nsl-kdd/KDDTest+.arff.gz", [], 22_544),
        ("cic-ids2017/cic_ids2017_multiclass.csv.gz", [], 9_971),
        ("zeek/slips-ctu-sme-11.conn.log.labeled", [], 763),
        ("catak/reconstructed_first_calls.csv.gz", [], 7_107),
        ("catak/100_calls.zip", ["--labels", "{data}/catak/100_types.zip"], 808),
        ("oliveira/oliveira_labelled.zip", [], 41_238),
        ("mlran/MLRan_X_train_RFE.csv.gz", [], 3_905),
        ("mlran/MLRan_X_test_RFE.csv.gz", ["--target", "type_label"], 975),
        ("herrera-silva/annex_a_50_features.csv.gz", ["--target", "family"], 2_000),
        ("riss/RansomwareData.zip", [], 1_524),
        ("malbehavd/MalBehavD-V1-dataset.csv.gz", [], 2_570),
    ],
)
def test_each_labelled_file_trains(qtriage, data, file, options, rows):
    options = [option.format(data=data) for option in options]
    qtriage("train", data / file, "-o", "model", *options, *QUICK)
    assert sum(read_model("model").counts) == rows


def test_unsw_learns_from_neither_its_id_nor_its_other_label(qtriage, data):
    qtriage("train", data / UNSW, "--target", "attack_cat", "-o", "model", *QUICK)
    schema = read_model("model").schema
    assert (set(schema.dropped), len(schema.kinds)) == ({"id", "label"}, 42)


def test_the_guard_finds_unsws_leaks_under_other_names(qtriage, data, tmp_path):
    table = pl.read_csv(data / UNSW, infer_schema=False)
    table.columns = [f"c{index}" for index in range(table.width)]
    table.sample(fraction=0.1, seed=0).write_csv(tmp_path / "anonymous.csv")
    report = qtriage("inspect", "anonymous.csv", "--target", "c43", "--json").json()
    assert list(report["columns"]["dropped"]) == ["c0", "c44"]


@pytest.mark.parametrize("target", ["label", "detailed-label"])
def test_iot_23_keeps_its_benign_class_and_scores_other_zeek_logs(qtriage, data, target):
    qtriage("train", data / IOT_23, "--target", target, "-o", "model", *QUICK)
    trained = read_model("model")
    assert (sum(trained.counts), trained.counts[trained.classes.index("Benign")]) == (23_145, 1_923)
    logs = sorted((data / "zeek").glob("*conn.log*"))
    assert len(logs) == 4
    for log in logs:
        flows = [line for line in log.read_text().splitlines() if not line.startswith("#")]
        assert qtriage("predict", "model", log).csv()["prediction"].count() == len(flows)
    eve = data / "suricata/slips-test6.eve.json.gz"
    assert "measure differently" in qtriage("predict", "model", eve, status=3).err


def test_the_eve_log_and_every_report_are_read(qtriage, data):
    eve = qtriage("inspect", data / "suricata/slips-test6.eve.json.gz", "--json").json()
    assert eve["rows"] == 3_512
    reports = sorted(data.glob("reports/*/*.json.gz"))
    assert qtriage("inspect", *reports, "--json").json()["rows"] == len(reports) == 20


def test_evaluate_names_nsl_kdds_class_grouping(qtriage, data):
    path = data / "nsl-kdd/KDDTest+.txt.gz"
    qtriage("train", path, "-o", "model", *QUICK)
    result = qtriage("evaluate", "model", path, "--json")
    assert result.json()["per_class"]["u2r"]["support"] == 200
    assert "httptunnel" in result.err


@pytest.mark.parametrize(
    ("file", "options", "floor"),
    [
        (UNSW, ["--target", "attack_cat"], 0.57),
        ("catak/reconstructed_first_calls.csv.gz", [], 0.64),
        ("mlran/MLRan_X_train_RFE.csv.gz", ["--target", "type_label"], 0.76),
    ],
)
def test_the_default_keeps_its_quality_on_flows_calls_and_flags(
    qtriage, data, file, options, floor
):
    assert qtriage("validate", data / file, *options, "--json").json()["macro_f1"] > floor
