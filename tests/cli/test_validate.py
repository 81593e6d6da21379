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
