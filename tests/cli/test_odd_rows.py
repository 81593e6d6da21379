"""Rows with nothing to go on get no class, and notes name the columns that are odd."""

import io
import json
import warnings

import numpy as np
import polars as pl
import pytest

from qtriage import DQNClassifier, FusionClassifier, ShardedClassifier, load
from qtriage.models.file import read_model
from qtriage.pipeline.scoring import score
from qtriage.readers import Table
from qtriage.schema.conform import conform
from qtriage.server.records import RecordScorer

BLANK = "too few usable features"
FAR = "a value far outside training's, in "
UNSEEN = "a category or call that training never saw, in "
TINY = {"steps": 12, "hidden": (16,)}
SOUND = {"service": "dns", "zone": "lab", "size": 1500, "seconds": 2.0, "hops": 3, "retries": 1}
NOTHING = dict.fromkeys(SOUND)
NOTES = [
    (SOUND, None),
    (NOTHING, BLANK),
    (NOTHING | {"service": "quic"}, BLANK),
    (NOTHING | {"zone": "lab"}, BLANK),
    (NOTHING | {"zone": "lab", "size": 1500}, None),
    (SOUND | {"size": None, "service": None, "hops": None}, None),
    (SOUND | {"seconds": 2e6}, f"{FAR}'seconds'"),
    (SOUND | {"size": 1.5, "hops": -500}, f"{FAR}'size', 'hops'"),
    (SOUND | {"seconds": 30.0, "hops": -1, "size": 400}, None),
    (SOUND | {"zone": "dmz"}, f"{UNSEEN}'zone'"),
    (SOUND | {"service": "quic", "seconds": 2e6}, f"{UNSEEN}'service'; {FAR}'seconds'"),
]
ROWS = pl.DataFrame([row for row, _ in NOTES], infer_schema_length=None)
EXPECTED = [note for _, note in NOTES]
REVIEWED = [note == BLANK for note in EXPECTED]


def training():
    generator = np.random.default_rng(0)
    X = pl.DataFrame(
        {
            "service": generator.choice(["dns", "http"], 200),
            "zone": generator.choice(["lab", "office"], 200),
            "size": generator.integers(1000, 2000, 200),
            "seconds": generator.uniform(0, 5, 200),
            "hops": generator.integers(0, 9, 200),
            "retries": [None, *generator.integers(0, 3, 9).tolist()] * 20,
        }
    )
    return X, generator.choice(["benign", "scan"], 200)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    DQNClassifier(**TINY).fit(*training()).save(folder := tmp_path_factory.mktemp("odd"))
    return folder


@pytest.mark.parametrize(
    "estimator",
    [
        DQNClassifier(**TINY, scaling="none"),
        ShardedClassifier(DQNClassifier(**TINY), 2, n_jobs=1),
        FusionClassifier(["trees"], combine="vote", folds=1, trees={"n_estimators": 2}, n_jobs=1),
    ],
    ids=["dqn", "sharded", "trees"],
)
def test_a_note_depends_on_its_row_and_the_model_alone(estimator):
    model = estimator.fit(*training()).model_
    assert score(model, Table(ROWS)).notes.to_list() == EXPECTED
    assert [score(model, Table(row)).notes[0] for row in ROWS.iter_slices(1)] == EXPECTED


def test_a_file_a_stream_and_the_server_agree(qtriage, saved, folder, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(ROWS.write_ndjson().encode())))
    for source in saved(ROWS.with_row_index("id")), "-":
        lines = qtriage("predict", folder, source).csv()
        assert lines["note"].to_list() == EXPECTED
        assert (lines["prediction"] == "review").to_list() == REVIEWED
        assert lines["confidence"].is_null().to_list() == REVIEWED
    scorer, bodies = RecordScorer(read_model(folder)), [json.dumps(r).encode() for r, _ in NOTES]
    batch = scorer.score_many(b"[%s]" % b",".join(bodies))
    for answers in batch, [*map(scorer.score_plain, bodies)], [*map(scorer.score_one, bodies)]:
        assert [answer.note for answer in answers] == EXPECTED
        assert [answer.prediction == "review" for answer in answers] == REVIEWED


def test_an_export_gives_a_blank_row_no_class(folder):
    checking, model = pytest.importorskip("qtriage.export.checking"), read_model(folder)
    verdicts = checking.run(checking.checked_export(model).data, conform(ROWS, model.schema))[0]
    assert (verdicts == "review").tolist() == REVIEWED


def test_predict_and_evaluate_sum_up_by_column(qtriage, saved, folder):
    path = saved(ROWS.with_columns(label=pl.lit("scan")))
    for command in "predict", "evaluate":
        told = qtriage(command, folder, path).err
        assert f"3 rows (27.3%) had {FAR}'seconds' (2), 'size' (1), 'hops' (1)." in told
        assert f"3 rows (27.3%) had {UNSEEN}'service' (2), 'zone' (1)." in told
        assert f"3 rows (27.3%) had {BLANK}" in told


def test_python_warns_and_gives_the_reason(folder):
    model = load(folder)
    with pytest.warns(UserWarning, match=r"far outside training's, in 'seconds' \(1\)"):
        model.predict_proba(ROWS[6])
    with pytest.warns(UserWarning, match="1 of the rows need review"):
        model.predict(ROWS[:2])
    assert model.review(ROWS[:2]).tolist() == [None, BLANK]
    with warnings.catch_warnings(action="error"):
        model.predict(ROWS[0].with_columns(seconds=np.inf))


def test_an_unknown_call_names_its_column():
    X = pl.DataFrame({"api": [["Open", "Read"], ["Open", "Send"]] * 20, "zone": list("aabb") * 10})
    model = DQNClassifier(**TINY).fit(X, ["x", "y"] * 20).model_
    new = pl.DataFrame({"api": [["OPEN", "Wipe"], ["k32.Open"], []], "zone": ["a", "c", None]})
    notes = [f"{UNSEEN}'api'", f"{UNSEEN}'zone'", "no calls"]
    assert score(model, Table(new)).notes.to_list() == notes


def test_a_new_value_gets_no_note_where_training_had_ever_new_ones(qtriage, saved):
    X, y = training()
    paths = [f"path {row}" if row % 3 == 0 else "index" for row in range(200)]
    X = X.with_columns(page=pl.Series(paths), rack=pl.format("r{}", pl.int_range(200) % 33))
    DQNClassifier(**TINY).fit(X, y).save("model")
    new = X[1:3].with_columns(page=pl.Series(["new", "index"]), rack=pl.Series(["r1", "new"]))
    result = qtriage("predict", "model", saved(new))
    assert result.csv()["note"].to_list() == [None, f"{UNSEEN}'rack'"]
    assert "many rare ones, in 'page' (1)" in result.err


def test_nor_where_training_had_more_values_than_the_model_keeps():
    pages = [f"once {row}" if row % 2 else f"often {row % 80}" for row in range(1200)]
    X = pl.DataFrame({"page": pages, "size": np.arange(1200) % 7})
    model = DQNClassifier(**TINY, keep=["page"]).fit(X, np.arange(1200) % 3).model_
    assert score(model, Table(X.with_columns(page=pl.lit("new")))).notes.count() == 0
