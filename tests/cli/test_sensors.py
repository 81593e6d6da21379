"""What a sensor's and a sandbox's own rules mean for verdicts, by every route."""

import io
import json

import numpy as np
import polars as pl
import pytest

from qtriage import load
from qtriage.encoders.categories import CategoryEncoder
from qtriage.models.migration import from_format_1
from qtriage.readers.published import cicflowmeter
from qtriage.server.records import RecordScorer

ENDS = {"id.orig_h": "10.0.0.1", "id.orig_p": 4000, "id.resp_h": "192.0.2.7", "id.resp_p": 443}
WEB = {"ts": 1.7e9, "uid": "C1", **ENDS, "proto": "tcp", "service": "ssl,http", "conn_state": "SF"}
PING = WEB | {"proto": "icmp", "id.orig_p": 8, "id.resp_p": 0, "service": None}
QUERY = {"ts": 1.7e9, "uid": "D1", **ENDS, "proto": "udp", "query": "example.org"}


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def test_zeeks_records_get_the_same_answers_in_a_file_a_stream_and_a_request(
    qtriage, tmp_path, monkeypatch
):
    classes = {"web": WEB, "ping": PING, "probe": PING | {"id.orig_p": 13}}
    rows = [
        record | {"uid": f"{label}{at}", "label": label, "_node_name": f"w{at % 2}"}
        for label, record in classes.items()
        for at in range(20)
    ]
    # Without exceptions, a column that tells the classes apart would pass for a label.
    rows += [one | {"label": label} for one in classes.values() for label in classes]
    (tmp_path / "train.log").write_text(lines(rows))
    qtriage("train", "train.log", "-o", "model", "--model", "dqn", "--set", "steps=200")
    records = [QUERY, WEB, WEB | {"service": "http,ssl"}, *list(classes.values())[1:]]
    expected = [None, "web", "web", "ping", "probe"]
    scorer = RecordScorer(load("model").model_)
    for spelt in (lines(records), lines(records).replace('"id.', '"id_')):
        (tmp_path / "new.log").write_text(spelt)
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(spelt.encode())))
        routes = [qtriage("predict", "model", path).csv() for path in ("new.log", "-")]
        routes = [route.select("prediction", "note").rows() for route in routes]
        alone = [scorer.score_one(line.encode()) for line in spelt.splitlines()]
        batch = scorer.score_many(f"[{','.join(spelt.splitlines())}]".encode())
        routes += [[(each.prediction, each.note) for each in route] for route in (alone, batch)]
        for route in routes:
            predictions, notes = zip(*route, strict=True)
            assert list(predictions) == expected
            assert "not a connection" in notes[0]
            assert not any(notes[1:])


def test_a_model_of_the_old_counts_refuses_reports_and_scores_its_own_table(qtriage, tmp_path):
    for at in range(24):
        calls = [{"api": ("NtOpenFile", "CryptEncrypt")[at % 2], "repeated": at}]
        path = tmp_path / "reports" / "ab"[at % 2] / f"{at}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps({"behavior": {"processes": [{"calls": calls}]}}))
    table = qtriage("extract", "reports").csv()
    table.drop("files_touched", "registry_touched").write_csv(tmp_path / "old.csv")
    qtriage("train", "old.csv", "-o", "old", "--model", "dqn", "--set", "steps=50", "--shards", 1)
    assert qtriage("predict", "old", "old.csv").csv().height == 24
    for command in ("predict", "add"):
        assert "train it again" in qtriage(command, "old", "reports", status=3).err


def test_services_that_were_learnt_unsorted_are_still_known():
    codes, unknown = CategoryEncoder("service", ["dns", "ssl,http"]).encode(
        pl.Series(["http,ssl", "ssl,http", "dns", "dns,ssl"])
    )
    np.testing.assert_array_equal(codes[:3], [1, 1, 0])
    np.testing.assert_array_equal(unknown, [False, False, False, True])


@pytest.mark.parametrize(
    ("order", "sensor"),
    [
        ((0, 1, 2, 3, 4), cicflowmeter.JAVA),
        ((1, 4, 0, 3, 2), cicflowmeter.PYTHON),
        ((4, 3, 2, 1, 0), None),
    ],
)
def test_a_released_model_knows_its_cicflowmeter_by_its_columns_order(order, sensor):
    names = "Total Fwd Packets,Flow Bytes/s,Flow IAT Mean,Fwd Header Length,Fwd Packets/s"
    model = {
        "policy": None,
        "classes": ["a", "b"],
        "scorer": {"type": "dqn", "rewards": None},
        "source": {"format": "cicflowmeter", "sensor": None},
        "schema": {"kinds": {names.split(",")[at]: "number" for at in order}},
    }
    assert from_format_1(model)["origin"]["sensor"] == sensor
