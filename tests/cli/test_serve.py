import io
import shutil
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from itertools import islice, repeat, takewhile
from threading import Event

import numpy as np
import polars as pl
import pytest

from qtriage import DQNClassifier, ShardedClassifier, load
from qtriage.schema.conform import conform

TOKEN = "a-token-of-some-length"


@pytest.fixture(scope="module")
def ask(serving, model):
    with serving(model, "--max-body", 1) as ask:
        yield ask


@pytest.fixture(scope="module")
def row(flows):
    return flows.row(-1, named=True)


def test_every_route_gives_the_same_scores(qtriage, ask, saved, flows, model, monkeypatch):
    checking = pytest.importorskip("qtriage.export.checking")
    rows = flows.gather_every(10).with_columns(
        duration=pl.when(pl.col("id") % 600 > 0).then("duration"),
        service=pl.when(pl.col("id") % 1400 > 0).then("service").otherwise(pl.lit("quic")),
    )
    fitted, path = load(model), saved(rows)
    shares = [f"p_{name}" for name in fitted.classes_]

    def of_lines(lines):
        return lines["prediction"].to_list(), lines[shares].cast(float).to_numpy()

    def of_answers(answers):
        assert [each["id"] for each in answers] == rows["id"].cast(str).to_list()
        probabilities = [list(each["probabilities"].values()) for each in answers]
        return [each["prediction"] for each in answers], probabilities

    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(rows.write_ndjson().encode())))
    qtriage("export", model, "--onnx", "model.onnx")
    graph = (path.parent / "model.onnx").read_bytes()
    routes = [
        of_lines(qtriage("predict", model, path).csv()),
        of_lines(pl.read_ndjson(qtriage("predict", model, "-", "--jsonl").out.encode())),
        of_answers([ask("/predict", row).json() for row in rows.to_dicts()]),
        of_answers(ask("/predict/batch", rows.to_dicts()).json()),
        of_answers(ask("/predict/batch", rows.cast(pl.String).to_dicts()).json()),
        checking.run(graph, conform(rows, fitted.model_.schema))[:2],
    ]
    for verdicts, probabilities in routes:
        assert list(verdicts) == fitted.predict(rows).tolist()
        np.testing.assert_allclose(probabilities, fitted.predict_proba(rows), atol=1e-5, rtol=0)


def test_a_row_is_read_as_a_line_of_a_file_is(ask, row):
    messy = {name.upper(): f" {value} " for name, value in row.items()}
    expected = ask("/predict", row).json()["probabilities"]
    assert ask("/predict", messy).json()["probabilities"] == pytest.approx(expected)
    assert ask("/predict/batch", []).json() == []


@pytest.mark.parametrize("value", ["many", [1, 2], {"a": 1}, [[1]]])
def test_a_bad_value_is_refused_by_its_fields_name(ask, row, value):
    bad = row | {"packets": value}
    for answer in ask("/predict", bad), ask("/predict/batch", [row, bad]):
        assert answer.status == 422
        assert "'packets'" in answer.json()["detail"]


def test_a_missing_field_is_named_with_its_row(ask, row):
    misspelt = {name.replace("packets", "pakets"): value for name, value in row.items()}
    detail = ask("/predict/batch", [row, misspelt]).json()["detail"]
    assert "Row 2: The feature column 'packets' is missing. The nearest name is 'pakets'" in detail


@pytest.mark.parametrize(
    "body", [b"", b"{", b"3", b"[3]", b"{}", b"[{}]", b"\xff\x00", b"[" * 9999]
)
def test_a_body_that_holds_no_row_is_refused(ask, body):
    assert [ask(path, body).status for path in ("/predict", "/predict/batch")] == [422, 422]


def test_a_large_body_is_refused_whether_or_not_it_says_its_size(ask):
    assert ask("/predict", b"", Content_Length=str(2**20 + 1)).status == 413
    assert ask("/predict", iter([b" " * 2**20, b" "])).status == 413


def test_a_small_body_cannot_become_a_huge_table(ask, row):
    rows = [row | {"packets": "3", "extra": {f"key {number}": 1}} for number in range(4500)]
    assert "fields in 4,500 rows are too many" in ask("/predict/batch", rows).text
    assert "the limit is 100,000" in ask("/predict/batch", [{}] * 100_001).text


def test_without_a_token_only_local_names_are_answered(ask, row):
    assert ask("/predict", row, Host="example.org").status == 403
    assert ask("/predict", row, Host="localhost:8000").status == 200


def test_it_describes_and_counts_itself(ask, row):
    prediction = ask("/predict", row).json()["prediction"]
    assert (ask("/nowhere").status, ask("/health").json()) == (404, {"status": "ok"})
    described, metrics = ask("/openapi.json").json(), ask("/metrics").text
    assert set(described["paths"]) == {"/predict", "/predict/batch", "/health", "/metrics"}
    assert "packets" in described["components"]["schemas"]["Row"]["required"]
    assert 'qtriage_requests_total{path="/predict",status="200"}' in metrics
    assert f'qtriage_verdicts_total{{prediction="{prediction}"}}' in metrics
    assert "nowhere" not in metrics


def test_another_address_needs_a_sound_token(qtriage, monkeypatch):
    # There is no such model, so nothing could listen even if the guard failed.
    monkeypatch.delenv("QTRIAGE_TOKEN", raising=False)
    assert "needs a token" in qtriage("serve", "absent", "--host", "0.0.0.0", status=2).err
    monkeypatch.setenv("QTRIAGE_TOKEN", "")
    assert "16 ASCII characters" in qtriage("serve", "absent", status=2).err


def test_a_token_guards_all_but_health_and_a_damaged_model_is_not_taken(
    serving, model, row, tmp_path
):
    (tmp_path / "token").write_text(f"{TOKEN}\n")
    file = shutil.copytree(model, tmp_path / "model") / "model.safetensors"
    with serving(file.parent, "--token-file", tmp_path / "token") as ask:
        for path, body in ("/predict", row), ("/predict/batch", []), ("/metrics", None):
            given = ["", f"Bearer {TOKEN}é", f"Basic {TOKEN}", f"Bearer {TOKEN}"]
            assert [ask(path, body, Authorization=each).status for each in given] == [401] * 3 + [
                200
            ]
        assert ask("/openapi.json").status == 401
        file.write_bytes((sound := file.read_bytes())[:100])
        assert ask("/health").json() == {"status": "stale"}
        assert ask("/predict", row, Authorization=f"Bearer {TOKEN}").status == 200
        file.write_bytes(sound)
        assert ask("/health").json() == {"status": "ok"}


def test_no_request_fails_across_a_forget_and_the_next_has_the_new_model(serving, tmp_path):
    X, y = pl.DataFrame({"size": np.arange(61.0) % 7}), ["a", "b"] * 30 + ["secret"]
    base, done = DQNClassifier(steps=12, hidden=(16,)), Event()
    sharded = ShardedClassifier(base, 2, n_jobs=1).fit(X, y, ids=range(61))
    sharded.save(tmp_path)
    with serving(tmp_path) as ask, ThreadPoolExecutor(2) as clients:

        def client():
            rows = takewhile(lambda _: not done.wait(0.005), repeat({"size": 3}))
            return [ask("/predict", row) for row in islice(rows, 2000)]

        before = ask("/predict", {"size": 3})
        load_test = [clients.submit(client) for _ in range(2)]
        try:
            with pytest.warns(UserWarning):  # noqa: PT030  # Of duplicates, and of a lost class.
                sharded.forget([60])
            after = ask("/predict", {"size": 3})
        finally:
            done.set()
        answers = [answer for each in load_test for answer in each.result()]
        assert {answer.status for answer in answers} == {200}
        assert "secret" in before.text
        assert "secret" not in after.text + ask("/metrics").text
        assert after.model == sha256((tmp_path / "model.safetensors").read_bytes()).hexdigest()


def test_it_explains_and_takes_json_lines(qtriage, ask, saved, flows, model, row):
    rows = flows.gather_every(200)
    expected = qtriage("predict", model, saved(rows), "--explain").csv()["id", "explanation"]
    answer = ask("/predict/batch?explain=true", rows.write_ndjson() + "\r\n")
    assert pl.read_ndjson(answer.text.encode())["id", "explanation"].equals(expected)
    assert "explanation" not in ask("/predict", row).json()
    assert "(+" in ask("/predict?explain=true", row).json()["explanation"]
    alone = ask("/predict/batch", row, Content_Type="application/x-ndjson")
    assert alone.json() == ask("/predict", row).json()
    for path, body, cause in [
        ("/predict/batch", rows.write_ndjson() + "{},{}", "Line 6 is not a JSON object"),
        ("/predict/batch?explain=1", [row] * 1001, "the limit is 1,000"),
        ("/predict?explain=maybe", row, "true or false"),
    ]:
        refusal = ask(path, body)
        assert (refusal.status, cause in refusal.text) == (422, True)
