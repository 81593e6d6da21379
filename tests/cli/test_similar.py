import numpy as np
import polars as pl
import pytest

from qtriage import DQNClassifier, ShardedClassifier, load, read, similar
from qtriage.analyst import neighbours
from qtriage.decision.distance import squared_distances
from qtriage.schema.conform import conform

QUICK = ("--model", "dqn", "--set", "steps=20")


def test_the_neighbours_are_the_nearest_whatever_the_blocks(saved, flows, model, monkeypatch):
    monkeypatch.setattr(neighbours, "_ROWS_AT_ONCE", 4)
    monkeypatch.setattr(neighbours, "_KNOWN_AT_ONCE", 300)
    asked = flows.gather_every(100)
    found = similar(model, asked.drop("id", "label"), within=read(saved(flows)), top=3)
    assert found["row", "rank"].rows() == [
        (row, rank) for row in range(1, 11) for rank in (1, 2, 3)
    ]
    first = found.filter(rank=1)
    assert first["neighbour", "label"].rows() == asked.cast(pl.String)["id", "label"].rows()

    trained = load(model).model_
    points = trained.novelties()[0].space.points(conform(flows, trained.schema)).astype(float)
    expected = np.sort(squared_distances(points[::100], points))[:, :3] ** 0.5
    np.testing.assert_allclose(found["distance"], expected.ravel(), atol=1e-3)


@pytest.mark.parametrize("has_ids", [True, False], ids=["ids", "no ids"])
def test_a_forgotten_row_comes_from_neither_the_store_nor_the_old_file(
    qtriage, saved, flows, has_ids
):
    rows = flows[::3] if has_ids else flows[::3].drop("id")
    data, gone = saved(rows), saved(rows[5], "gone.csv")
    qtriage("train", data, "-o", "m", "--shards", 2, *QUICK)

    def nearest():
        sources = [], ["--in", data]
        return [
            qtriage("similar", "m", gone, *source).csv().row(0, named=True) for source in sources
        ]

    stored, given = nearest()
    assert float(stored["distance"]) == float(given["distance"]) == 0
    assert (given["neighbour"], stored["label"]) == (str(rows["id"][5] if has_ids else 6), "benign")
    qtriage("forget", "m", "--rows", gone)
    stored, given = nearest()
    assert float(stored["distance"]) == float(given["distance"]) > 0


def test_a_model_in_memory_answers_from_its_own_store(flows):
    X, ids = flows.drop("id", "label"), [f"flow {row}" for row in range(len(flows))]
    model = ShardedClassifier(DQNClassifier(steps=20), n_shards=2).fit(X, flows["label"], ids=ids)
    assert similar(model, X[7], top=1)["neighbour"].to_list() == ["flow 7"]


def test_a_model_without_a_store_asks_for_its_rows(qtriage, saved, flows, model):
    assert "--in" in qtriage("similar", model, saved(flows), status=2).err
