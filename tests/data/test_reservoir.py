import polars as pl
import pytest

from qtriage import DQNClassifier
from qtriage.data.reservoir import read_within_budget
from qtriage.data.roles import ColumnChoice
from qtriage.pipeline.fitting import fit
from qtriage.readers import ReadOptions
from qtriage.schema.labels import class_counts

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
    return read_within_budget(files, ReadOptions(), ColumnChoice(), max_rows, seed=0)


def test_a_sample_keeps_every_rare_row_and_stands_for_all_rows(files):
    rows = read(files, 1507)
    assert class_counts(rows.labels) == {"worm": 7, "benign": 500, "scan": 500}
    assert class_counts(rows.labels, rows.weights) == COUNTS
    assert "Left out 2,000 rows with no label." in rows.notes
    places = rows.cells["place"].cast(pl.Int64).filter(rows.labels == "benign")
    assert places.mean() == pytest.approx(5000, abs=250)

    model = fit(DQNClassifier(steps=5).specification(), rows).model
    assert dict(zip(model.classes, model.counts, strict=True)) == COUNTS
    assert "1,007 of the 8,000 rows" in model.notes[-1]
    assert "place" in model.schema.dropped


def test_rows_within_the_budget_are_all_kept(files):
    rows = read(files, 9000)
    assert (len(rows.labels), rows.weights) == (8000, None)


def test_the_sample_ignores_the_order_of_the_rows_and_how_they_lie_in_files(files, tmp_path):
    shuffled = pl.concat(map(pl.read_csv, files)).sample(fraction=1, shuffle=True, seed=1)
    others = [tmp_path / f"shuffled-{at}.csv" for at in range(15)]
    for path, part in zip(others, shuffled.iter_slices(700), strict=True):
        part.write_csv(path)
    first, second = (read(paths, 1507).cells.sort("place") for paths in (files, others))
    assert first.equals(second)


def test_the_copies_of_a_row_are_sampled_one_by_one(tmp_path):
    rows = pl.DataFrame(
        {"size": [0] * 3000 + [*range(1, 1001)], "label": ["a"] * 3990 + ["b"] * 10}
    )
    paths = [tmp_path / f"{at}.csv" for at in range(8)]
    for path, part in zip(paths, rows.iter_slices(500), strict=True):
        part.write_csv(path)
    sizes = read(paths, 800).cells["size"].cast(pl.Int64)
    assert (sizes == 0).mean() == pytest.approx(0.75, abs=0.05)
