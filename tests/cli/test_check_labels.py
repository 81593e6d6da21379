import numpy as np
import polars as pl
import pytest

from qtriage import check_labels, load, read

QUICK = ("--model", "dqn", "--set", "steps=30")


def samples(rows=1500):
    """Two classes far apart, and a rare one that no feature tells from the first."""
    generator = np.random.default_rng(0)
    codes = generator.choice(3, rows, p=[0.68, 0.3, 0.02])
    return pl.DataFrame(
        {
            "sha256": [f"{row:064x}" for row in range(rows)],
            "size": generator.normal(9 * (codes == 1)),
            "noise": generator.normal(size=rows),
            "label": np.array(["benign", "locker", "rare"])[codes],
        }
    )


@pytest.fixture(scope="module")
def flipped():
    rows = samples()
    wrong = (rows["label"] == "locker").arg_true()[:6]
    return rows.with_columns(rows["label"].clone().scatter(wrong, "benign")), wrong


def test_flipped_labels_are_listed_and_a_class_is_not_doubted_for_being_rare(flipped):
    rows, wrong = flipped
    found = check_labels(rows)
    expected = {(name, "benign", "locker") for name in rows["sha256"].gather(wrong)}
    assert expected <= set(found["sha256", "label", "likelier"][:8].rows())
    assert found["doubt"].is_sorted(descending=True)
    assert (found["label"] == "rare").sum() <= 2


def test_rows_without_ids_count_from_1_with_the_unlabelled_ones(flipped, saved):
    rows, wrong = flipped
    rows = pl.concat([rows[:2].with_columns(label=None), rows], how="vertical_relaxed").drop(
        "sha256"
    )
    assert set(check_labels(saved(rows))["row"][:8]) >= set(wrong + 3)
    X, y = rows[2:].drop("label"), rows["label"][2:]
    assert set(check_labels(X.to_numpy(), y.to_list())["row"][:8]) >= set(wrong + 1)
    assert set(check_labels(read(saved(rows[2:])))["row"][:8]) >= set(wrong + 1)


def test_the_edited_list_corrects_those_labels_and_no_other(qtriage, saved, flipped):
    data = saved(flipped[0])
    assert "of 1,500 labels" in qtriage("check-labels", data, "-o", "doubts.csv").err
    doubts = pl.read_csv("doubts.csv", infer_schema=False)
    doubts = doubts.filter(
        pl.col("sha256").is_in(flipped[0]["sha256"].gather(flipped[1]).implode())
    )
    doubts.with_columns(label="likelier").write_csv("doubts.csv")
    qtriage("train", data, "--labels", "doubts.csv", "-o", "m", *QUICK)
    qtriage("train", data, "-o", "sharded", "--shards", 2, *QUICK)
    qtriage("add", "sharded", "--labels", "doubts.csv")
    assert load("sharded").model_.counts == load("m").model_.counts
    assert "Forgot 6 rows" in qtriage("forget", "sharded", "--ids", "doubts.csv").out
    assert (
        load("m").model_.counts
        == samples()["label"].value_counts().sort("label")["count"].to_list()
    )


def test_validate_writes_each_rows_out_of_fold_scores(qtriage, saved, flipped):
    rows = flipped[0].drop("sha256").with_columns(flipped[0]["label"].clone().scatter(0, None))
    qtriage("validate", saved(rows), "--folds", 2, "--jobs", 1, "--scores", "scores.csv", *QUICK)
    lines = pl.read_csv("scores.csv")
    assert lines["row"].to_list() == list(range(2, 1501))
    assert lines["label"].to_list() == rows["label"][1:].to_list()
    assert set(lines["fold"]) == {1, 2}
    assert np.corrcoef(lines["p_locker"], rows["size"][1:])[0, 1] > 0.9
