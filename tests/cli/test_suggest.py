from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import sparse

from qtriage import DQNClassifier, load, read, suggest
from qtriage.analyst import suggestions
from qtriage.data.synthetic import synthetic_flows

QUICK = ("--model", "dqn", "--set", "steps=30")


@pytest.fixture(scope="module")
def later():
    return synthetic_flows(seed=1).gather_every(40).rename({"row": "id"})


@pytest.fixture(scope="module")
def boundary():
    """A model whose two classes meet at x0 = 10."""
    generator = np.random.default_rng(0)
    X = generator.uniform(5, 15, (6000, 2))
    y = np.where(generator.normal(X[:, 0], 0.7) > 10, "bad", "good")
    return DQNClassifier(steps=150, bins=0, splits=0).fit(X, y)


def blob(centre, rows, spread=0.01):
    return np.random.default_rng(rows).normal(centre, spread, (rows, 2))


def answer(file, labels):
    sheet = pl.read_csv(file, infer_schema=False)
    sheet.with_columns(label=pl.Series(labels)).write_csv(file)
    return sheet


def test_each_group_of_unsure_or_new_rows_gets_one_label_the_largest_first(boundary):
    sure = np.random.default_rng(1).uniform([5, 5], [7, 15], (300, 2))
    rows = np.vstack([blob([10, 7], 60), blob([10, 13], 200), blob([14, 900], 40), sure])
    found = suggest(boundary, rows, budget=3)
    assert np.searchsorted([60, 260, 300], found["row"]).tolist() == [1, 0, 2]
    assert found["stands_for"].to_list() == pytest.approx([200, 60, 40], rel=0.1)
    assert found["reason"][0].startswith("unsure between")
    assert found["reason"][2] == "unlike any training data"


def test_copies_are_one_suggestion_also_in_a_sample_of_many_batches(boundary, monkeypatch):
    few = suggest(boundary, np.repeat([[10.0, 7], [10, 13]], [5, 3], axis=0), budget=4)
    assert sorted(few["row", "stands_for"].rows()) == [(1, 5), (6, 3)]

    rows = np.random.default_rng(1).uniform([5, 5], [7, 15], (2000, 2))
    rows[3::4] = [10, 7]
    monkeypatch.setattr(suggestions, "_KEPT_ROWS", 100)
    monkeypatch.setitem(boundary.model_.__dict__, "rows_at_once", 300)
    found = suggest(boundary, rows, budget=10)
    assert found["row", "stands_for"].row(0) == (4, 500)
    assert len(np.unique(rows[found["row"] - 1], axis=0)) == 10


@pytest.mark.parametrize("ids", ["none", "counted", "hashes"])
def test_the_answers_join_the_old_labels_in_train(qtriage, saved, flows, later, ids):
    def named(rows, prefix):
        key = {"counted": pl.int_range(pl.len()), "hashes": pl.format(prefix + "{}x", "id")}
        return rows.drop("id") if ids == "none" else rows.with_columns(id=key[ids])

    saved(named(flows, "a").rename({"label": "kind"}), "old.csv")
    saved(named(later, "b").drop("label"), "new.csv")
    qtriage("train", "old.csv", "--target", "kind", "-o", "m", *QUICK)
    qtriage("suggest", "m", "new.csv", "--budget", 6, "-o", "answers.csv")
    sheet = answer("answers.csv", ["miner"] * 5 + [None])
    assert sheet.columns[0] == ("row" if ids == "none" else "id")
    assert ("place" in sheet.columns) == (ids != "hashes")

    again = "--target", "kind", "--labels", "answers.csv", "-o", "m", *QUICK
    assert "gave 5 labels" in qtriage("train", "old.csv", Path("new.csv").absolute(), *again).err
    model = load("m").model_
    expected = dict(flows["label"].value_counts().rows()) | {"miner": 5}
    assert dict(zip(model.classes, model.counts, strict=True)) == expected
    assert "none of its rows" in qtriage("train", "old.csv", *again, status=3).err


def test_the_answered_rows_are_the_suggested_ones_across_files_and_months(
    qtriage, saved, later, model
):
    months = [later.drop("id", "label")[at::2] for at in range(2)]
    sheets = []
    for name, rows in zip(("may.csv", "june.csv"), months, strict=True):
        saved(rows, name)
        qtriage("suggest", model, name, "--budget", 3, "-o", "sheet.csv")
        sheet = answer("sheet.csv", [f"={name}{at}" for at in range(3)])
        answered = pl.read_csv("sheet.csv")
        sheets.append((answered.drop("reason") if sheets else answered).write_csv())
    Path("all.csv").write_text("".join(sheets))
    with pytest.warns(UserWarning, match="Left out"):
        found = read(["may.csv", "june.csv"], labels="all.csv")
    packets = dict(zip(found.y, found.X["packets"], strict=True))
    chosen = months[1][sheet["row"].cast(int) - 1]["packets"].to_list()
    assert (len(packets), [packets[f"=june.csv{at}"] for at in range(3)]) == (6, chosen)


def test_the_answers_go_to_add(qtriage, saved, flows, later):
    qtriage("train", saved(flows[::3]), "-o", "m", "--shards", 2, *QUICK)
    new = saved(later.with_columns(pl.col("id") + 10**6).drop("label"), "new.csv")
    qtriage("suggest", "m", new, "--budget", 3, "-o", "answers.csv")
    assert (
        "no row has its label" in qtriage("add", "m", new, "--labels", "answers.csv", status=3).err
    )
    answer("answers.csv", ["benign"] * 3)
    assert "Added 3 rows" in qtriage("add", "m", new, "--labels", "answers.csv").out


def test_a_sparse_matrix_and_an_array_stand_for_the_models_columns():
    matrix = sparse.random_array((300, 600), density=0.02, format="csr", rng=0)
    frame, y = pl.DataFrame(blob([0, 0], 300), ["sent", "received"]), np.arange(300) % 2
    for trained_on, rows in (matrix, matrix), (frame, frame.to_numpy()):
        model = DQNClassifier(steps=5).fit(trained_on, y)
        assert suggest(model, rows, budget=2)["row"].n_unique() == 2


def test_refusals(qtriage, saved, flows, model):
    data = saved(flows)
    assert "from 1 to 2,000" in qtriage("suggest", model, data, "--budget", 0, status=2).err
    assert "overwrite" in qtriage("suggest", model, data, "--budget", 1, "-o", data, status=2).err
    empty = saved(flows.clear(), "empty.csv")
    assert "no rows" in qtriage("suggest", model, empty, "--budget", 1, status=3).err
    released = Path(__file__).parents[1] / "models/released/format-1/dqn"
    assert "Train it again" in qtriage("suggest", released, data, "--budget", 1, status=4).err


def test_answers_in_json_lines_go_back_as_they_are(qtriage, saved, model, later):
    new = saved(later.drop("label"))
    qtriage("suggest", model, new, "--budget", 3, "-o", "answers.jsonl")
    pl.read_ndjson("answers.jsonl").with_columns(label=pl.lit("x")).write_ndjson("answers.jsonl")
    qtriage("extract", new, "--labels", "answers.jsonl", "-o", "rows.csv")
    assert pl.read_csv("rows.csv")["label"].drop_nulls().to_list() == ["x"] * 3


def test_ids_that_count_rows_never_relabel_those_of_another_file(qtriage, saved, flows):
    months = [saved(flows[at::2].drop("id").with_row_index("id"), f"{at}.csv") for at in range(2)]
    qtriage("train", *months, "-o", "m", "--shards", 2, *QUICK)
    for column, cause in ("stands_for", "Give that file too"), ("likelier", "Several stored rows"):
        Path("sheet.csv").write_text(f"id,place,{column},label\n7,1.csv:8,1,scan\n")
        assert cause in qtriage("add", "m", "--labels", "sheet.csv", status=3).err
    assert "Several stored rows" in qtriage("forget", "m", "--ids", "sheet.csv", status=3).err


def test_ids_that_count_the_rows_of_one_file_serve_to_correct_and_forget(qtriage, saved, flows):
    qtriage("train", saved(flows.drop("id").with_row_index("id")), "-o", "m", "--shards", 2, *QUICK)
    Path("sheet.csv").write_text("id,place,likelier,label\n7,flows.csv:8,scan,scan\n")
    qtriage("add", "m", "--labels", "sheet.csv")
    assert "Forgot 1 row" in qtriage("forget", "m", "--ids", "sheet.csv").out
