import polars as pl
import pytest

from qtriage.readers import ReadOptions
from qtriage.schema.labels import class_counts
from qtriage.workflows.labelled import ColumnChoice
from qtriage.workflows.recipe import Recipe
from qtriage.workflows.reservoir import read_within_budget
from qtriage.workflows.train import train_rows

COUNTS = {"worm": 7, "scan": 1993, "benign": 6000}


@pytest.fixture
def files(tmp_path):
    """Ten files in class order, the last two without labels."""
    labels = [name for name, rows in COUNTS.items() for _ in range(rows)] + ["?"] * 2000
    frame = pl.DataFrame({"label": labels}).with_row_index("place")
    frame = frame.with_columns(size=pl.col("label").str.len_chars() + pl.col("place") % 5)
    for at, part in enumerate(frame.iter_slices(1000)):
        part.write_csv(tmp_path / f"{at}.csv")
    return sorted(tmp_path.iterdir())


def read(files, max_rows):
    learner = Recipe(settings={"max_rows": max_rows, "steps": 5}).learner()
    return read_within_budget(files, ReadOptions(), ColumnChoice(), learner), learner


def test_a_sample_keeps_every_rare_row_and_stands_for_all_rows(files):
    rows, learner = read(files, 1507)
    assert class_counts(rows.labels) == {"worm": 7, "benign": 500, "scan": 500}
    assert class_counts(rows.labels, rows.weights) == COUNTS
    assert "Left out 2,000 rows with no label." in rows.notes
    places = rows.cells["place"].cast(pl.Int64).filter(rows.labels == "benign")
    assert places.mean() == pytest.approx(5000, abs=250)

    model, _ = train_rows(rows, learner)
    assert dict(zip(model.classes, model.counts, strict=True)) == COUNTS
    assert "1,007 of the 8,000 rows" in model.notes[-1]
    assert "place" in model.schema.dropped


def test_rows_within_the_budget_are_all_kept(files):
    rows, _ = read(files, 9000)
    assert (len(rows.labels), rows.weights) == (8000, None)
