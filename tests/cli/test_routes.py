"""A row gets the same verdict alone, in any batch, in a file, in a stream and from the server."""

import csv
import io
import json
import random
import sys
from itertools import pairwise
from pathlib import Path

import msgspec
import numpy as np
import polars as pl
import pytest

import qtriage as library
from qtriage.data.roles import ColumnChoice, read_training_table
from qtriage.errors import DataError
from qtriage.models.file import read_model
from qtriage.pipeline.fitting import fit
from qtriage.pipeline.predicting import Output, predict
from qtriage.pipeline.watching import Loaded
from qtriage.readers import ReadOptions
from qtriage.server.records import RecordScorer

FEATURES = ["size", "wait", "port", "service"]


def flow(rng, number):
    size, wait = rng.randrange(3000), rng.randrange(3000) / 1000
    row = {"id": f"f{number}", "size": size, "wait": wait, "port": rng.choice([22, 8080])}
    label = "abc"[(size > 1000) + (wait > 1)]
    return row | {"service": rng.choice(["dns", "-x", "ssh"]), "label": label}


def flows(seed, count):
    rng = random.Random(seed)
    return [flow(rng, number) for number in range(count)]


def as_json(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def as_csv(records, separator=","):
    writer = csv.DictWriter(text := io.StringIO(), list(records[0]), delimiter=separator)
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue()


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """A model of a CSV file, and one of the same rows as JSON."""
    found = {}
    for write in (as_csv, as_json):
        found[write] = folder = tmp_path_factory.mktemp("routes")
        (folder / "rows").write_text(write(flows(0, 400)))
        table = read_training_table(folder / "rows", ReadOptions(), ColumnChoice())
        fit(library.DQNClassifier(steps=60).specification(), table).save(folder)
    return found


@pytest.fixture
def answers(tmp_path, monkeypatch):
    """The lines that `predict` writes for a file, or for a pipe that gives a line at a time."""

    def answers(model, text, piped=False):
        (path := tmp_path / "rows").write_text(text, newline="")
        with monkeypatch.context() as patch:
            if piped:
                arriving = iter([*text.encode().splitlines(keepends=True), b""])
                patch.setattr("qtriage.readers.source._arrived", lambda *_: next(arriving))
                patch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"x")))
            out = Output(io.BytesIO(), json_lines=True, tell=[].append if piped else None)
            loaded = Loaded(model, "")
            predict(lambda: loaded, "-" if piped else path, out, ReadOptions(keep_bad_rows=True))
        return list(map(json.loads, out.file.getvalue().splitlines()))

    return answers


def shares(lines):
    return np.array([[line[f"p_{name}"] for name in "abc"] for line in lines if line["prediction"]])


def served(verdicts):
    return np.array([list(verdict.probabilities.values()) for verdict in verdicts])


def in_some_style(rng, row):
    """The same values, as one tool or another writes them."""
    return row | {
        "size": rng.choice([row["size"], f"{row['size']:,}"]),
        "wait": rng.choice([row["wait"], str(row["wait"]).replace(".", ",")]),
        "port": rng.choice([row["port"], f"{row['port']:,}"]),
    }


def as_some_record(rng, row):
    spell = rng.choice([str, str.upper, str.title])
    pairs = [(spell(key), value) for key, value in in_some_style(rng, row).items()]
    pairs.append((f"extra{rng.randrange(3)}", rng.choice([1, "x", [1], {"a": 1}])))
    return dict(rng.sample(pairs, len(pairs)))


def in_batches(rng, rows):
    cuts = [0, *sorted(rng.sample(range(1, len(rows)), 3)), len(rows)]
    return [rows[start:end] for start, end in pairwise(cuts)]


@pytest.mark.parametrize("trained_on", [as_csv, as_json])
@pytest.mark.parametrize("seed", range(1, 4))
def test_every_route_gives_a_row_the_same_verdict(folders, answers, trained_on, seed):
    rng, rows = random.Random(seed), flows(seed, 10)
    for row in rows[1::3]:
        row[rng.choice(FEATURES[1::2])] = None
    model, estimator = read_model(folders[trained_on]), library.load(folders[trained_on])
    right = estimator.predict_proba(pl.DataFrame(rows))
    assert len(np.unique(right.round(3), axis=0)) > 5

    styled = [in_some_style(rng, row | {"wait": row["wait"] or ""}) for row in rows]
    records = [as_some_record(rng, row | {"wait": row["wait"] or ""}) for row in rows]
    short = [
        {key: value for key, value in one.items() if value not in (None, "")} for one in records
    ]
    requests, scorer = short if trained_on is as_json else records, RecordScorer(model)
    bodies = [json.dumps(record).encode() for record in requests]
    turned = [dict(reversed(row.items())) for row in styled[4:]]
    german = [
        row | {key: f"{row[key]:,}".translate({44: 46, 46: 44}) for key in FEATURES[:3] if row[key]}
        for row in rows
    ]
    text = pl.read_csv(as_csv(styled).encode(), infer_schema=False)
    routes = {
        "CSV": [shares(answers(model, as_csv(styled)))],
        "CSV with semicolons": [shares(answers(model, as_csv(german, ";")))],
        "CSV alone": [shares(answers(model, as_csv([row], ";"))) for row in german],
        "CSV stream": [shares(answers(model, as_csv(styled[:4]) + as_csv(turned), piped=True))],
        "JSON": [shares(answers(model, as_json(short)))],
        "JSON batches": [shares(answers(model, as_json(some))) for some in in_batches(rng, short)],
        "JSON stream": [shares(answers(model, '"a": 1}\n' + as_json(short), piped=True))],
        "server": [served([scorer.score_plain(one) or scorer.score_one(one)]) for one in bodies],
        "server, exact names": [
            served(scorer.score_many(json.dumps([r]).encode())) for r in styled
        ],
        "server batches": [
            served(scorer.score_many(json.dumps(some).encode()))
            for some in in_batches(rng, requests)
        ],
        "Python": [estimator.predict_proba(some) for some in in_batches(rng, text)],
    }
    for route, parts in routes.items():
        np.testing.assert_allclose(np.concatenate(parts), right, atol=1e-5, err_msg=route)


def test_a_stream_keeps_its_id_and_outlives_odd_records(folders, answers):
    model, (first, second) = read_model(folders[as_csv]), flows(1, 2)
    del first["id"]
    text = as_json([first, second | {"size": [1, 2]}, {"id": "beat"}, second | {"size": None}])
    lines = answers(model, text, piped=True)
    assert [line["id"] for line in lines] == [None, "f1", "beat", "f1"]
    assert lines[1] == lines[3]
    assert lines[2]["prediction"] not in ("a", "b", "c")
    np.testing.assert_allclose(shares(lines), shares(answers(model, text)), atol=1e-5)


def test_a_key_that_a_whole_file_lacks_is_missing_only_as_it_could_be_in_training(folders, answers):
    text = as_json({key.replace("wait", "wit"): row[key] for key in row} for row in flows(1, 20))
    assert len(shares(answers(read_model(folders[as_json]), text))) == 20
    with pytest.raises(DataError, match=r"'wait' is missing\. The nearest name is 'wit'"):
        answers(read_model(folders[as_csv]), text)
    with pytest.raises(DataError, match="'size' is missing"):
        answers(read_model(folders[as_json]), '{"event": "beat"}\n')


def test_a_released_model_reads_numbers_and_apostrophes_as_it_did(folders, answers):
    model, rows = read_model(folders[as_csv]), flows(1, 30)
    released = msgspec.structs.replace(
        model, schema=msgspec.structs.replace(model.schema, numbers=None)
    )
    commas = as_csv(rows, "\t").replace(".", ",")
    assert answers(released, commas) == answers(model, as_csv(rows))
    guarded = as_csv([rows[0] | {"service": "'-x"}])
    assert [bool(answers(one, guarded)[0]["note"]) for one in (model, released)] == [False, True]


def test_extract_reads_back_with_the_same_cells(qtriage):
    Path("a.jsonl").write_text(
        as_json({"id": text, "=n": "1"} for text in ["=a", "'=a", "'a", "-1", "'-1", "@"])
    )
    qtriage("extract", "a.jsonl", "-o", "a.csv")
    assert "\n=a" not in Path("a.csv").read_text()
    qtriage("extract", "a.csv", "-o", "b.jsonl")
    assert pl.read_ndjson("b.jsonl").equals(pl.read_ndjson("a.jsonl"))


def test_extract_inspect_and_read_tell_how_they_read_numbers(qtriage):
    Path("a.csv").write_text('size,wait\n"1,032","0,5"\n399,1.205\n')
    assert qtriage("extract", "a.csv").csv().rows() == [("1032", "0.5"), ("399", "1.205")]
    assert "1,234 as 1234 in 'size'" in qtriage("inspect", "a.csv").out
    assert library.read("a.csv").X.rows() == [(1032, 0.5), (399, 1.205)]


@pytest.mark.parametrize("separator", ",;")
def test_forgetting_a_row_in_another_style_is_exact(qtriage, separator):
    rows = [row | {"size": f"{row['size']:,}"} for row in flows(2, 120)]
    odd = [rows[0] | {"id": "odd", "size": "0,5", "wait": "0,5"}]
    for name, some in (("all", rows + odd), ("rest", rows)):
        Path(f"{name}.csv").write_text(as_csv(some, separator), newline="")
        qtriage("train", f"{name}.csv", "-o", name, "--shards", 2, "--set", "steps=20", "--jobs", 1)
    Path("ids").write_text("odd\n")
    qtriage("forget", "all", "--ids", "ids")
    assert Path("all/model.safetensors").read_bytes() == Path("rest/model.safetensors").read_bytes()
