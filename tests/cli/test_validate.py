import numpy as np
import polars as pl
import pytest


@pytest.fixture
def validate(qtriage, saved):
    def run(frame, *options, **expected):
        return qtriage("validate", saved(frame), "--set", "steps=200", *options, **expected)

    return run


def test_duplicates_flatter_a_stratified_split_and_the_report_says_so(validate, flows):
    noise = flows.with_columns(label=np.random.default_rng(0).choice(["a", "b"], len(flows)))
    repeated = pl.concat([noise.head(20)] * 40 + [noise.tail(200)])
    naive = validate(repeated, "--json").json()
    assert naive["duplicate_share"] == pytest.approx(0.8, abs=0.07)
    assert naive["unseen"]["rows"] == round(naive["rows"] * (1 - naive["duplicate_share"]))
    assert naive["unseen"]["macro_f1"] < 0.7 < naive["macro_f1"]
    aware = validate(repeated, "--json", "--split", "duplicates").json()
    assert aware["duplicate_share"] == 0
    assert aware["macro_f1"] < naive["macro_f1"]


def test_folds_by_group_test_every_row_and_do_not_learn_the_group(validate, flows):
    sites = flows.with_columns(site=pl.col("id") % 7)
    report = validate(sites, "--split", "group:Site", "--folds", "3", "--json").json()
    low, high = report["intervals"]["macro_f1"]
    assert (report["rows"], len(report["folds"])) == (1000, 3)
    assert low < report["macro_f1"] < high
    assert "site" in report["columns"]["dropped"]


def test_a_time_split_prints_its_cuts_and_class_counts(validate, flows):
    dated = flows.with_columns(seen=pl.date(2020, 1, 1) + pl.duration(days=pl.col("id") // 20))
    assert "Try --within-class" in validate(dated, "--split", "time:seen", status=3).err
    result = validate(dated, "--split", "time:seen", "--within-class")
    rows = [line.split()[:4] for line in result.out.splitlines()]
    assert ["benign", "640", "160", "2021-10-02"] in rows


@pytest.mark.parametrize(
    "options", [["--split", "time"], ["--split", "x:y"], ["--folds", "1"], ["--within-class"]]
)
def test_a_split_that_makes_no_sense_is_refused(validate, flows, options):
    assert options[0] in validate(flows, *options, status=2).err


def test_one_test_group_bounds_no_score(validate, flows):
    report = validate(
        flows.with_columns(site=pl.col("id") % 7 < 2), "--split", "group:site", "--json"
    )
    assert report.json()["intervals"]["macro_f1"] == [0, 1]


def channels(first, count):
    """Each conversation has a size of its own, and a label that no other conversation predicts."""
    conversation = np.repeat(np.arange(first, first + count), 20)
    return pl.DataFrame({"size": 10.0 ** (conversation % 16 / 2), "number": conversation}).select(
        "size",
        src_ip=pl.format("10.0.0.{}", "number"),
        dst_ip=pl.lit("10.0.1.1"),
        label=pl.when(pl.col("number") % 2 == 0).then(pl.lit("benign")).otherwise(pl.lit("c2")),
    )


def test_flows_keep_each_conversation_on_one_side_by_default(validate, qtriage):
    honest = validate(channels(0, 8), "--json", "--jobs", 1).json()
    assert (honest["split"], honest["rows"]) == ("conversations", 160)
    assert honest["conversations"] == {"benign": 4, "c2": 4}
    assert honest["duplicate_share"] == 0
    naive = validate(channels(0, 8), "--json", "--split", "stratified")
    assert honest["macro_f1"] < 0.7 < naive.json()["macro_f1"]
    assert "100.0% of test rows are in a conversation that training has too" in naive.err
    trained = qtriage("train", "flows.csv", "-o", "model", "--set", "steps=200")
    assert "handful of conversations stand behind 'benign' (4), 'c2' (4)" in trained.err


def test_a_threat_that_is_one_conversation_counts_as_missed(validate):
    lone = channels(0, 4).filter(pl.col("src_ip") != "10.0.0.3")
    assert validate(lone, "--json", "--jobs", 1).json()["per_class"]["c2"]["recall"] == 0


def test_whole_captures_are_held_out_however_their_logs_were_rotated(qtriage, saved, tmp_path):
    hours = ["lab/2024-03-01/conn.23-00-00.csv", "lab/current/conn.log", "office.csv"]
    for number, name in enumerate(hours):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        saved(channels(20 * number, 20), name)
    quick = "--json", "--set", "steps=200", "--jobs", 1
    report = qtriage("validate", "lab", "office.csv", *quick).json()
    tested = {fold["captures"][0]: sum(fold["test"].values()) for fold in report["folds"]}
    assert (report["split"], tested) == ("captures", {"lab": 800, "office.csv": 400})
    assert "__file__" not in str(report)
    alone = qtriage("validate", "lab", *quick).json()
    assert (alone["split"], len(alone["folds"])) == ("conversations", 1)
    assert "two captures" in qtriage("validate", "lab", "--split", "captures", status=3).err
