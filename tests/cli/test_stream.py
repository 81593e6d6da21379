import io
import json
import shutil
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import pytest

from qtriage.errors import DataError
from qtriage.models.file import read_model
from qtriage.pipeline.predicting import Output, predict
from qtriage.pipeline.watching import Loaded
from qtriage.readers import ReadOptions, Table
from qtriage.server.records import RecordScorer


@contextmanager
def streaming(model):
    """Yield a function that sends lines and waits for verdicts, with the pipe still open."""
    command = [sys.executable, "-m", "qtriage", "predict", model, "-", "--jsonl"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with ThreadPoolExecutor(1) as reader, subprocess.Popen(command, **pipes) as process:

        def send(lines, source=process.stdout):
            process.stdin.write(lines)
            process.stdin.flush()
            return reader.submit(source.readline).result(timeout=60).decode()

        try:
            yield send, process.stderr
        finally:
            process.kill()


def test_each_line_is_answered_before_the_next_and_no_bad_one_ends_the_stream(model, flows):
    header, line = flows.head(1).write_csv().encode().splitlines(keepends=True)
    with streaming(model) as (send, errors):
        first = json.loads(send(header + line))
        assert first["prediction"] == "benign"
        for number, bad in (3, b"1,2\n"), (5, b"\x00\x81\xfe\xff\n"):
            assert f"line {number}" in json.loads(send(bad))["note"]
            assert f"standard input, line {number}" in send(b"", errors)
            assert json.loads(send(line)) == first
        # A quote may close on the next line, so this bad line waits for one more.
        assert json.loads(send(line + b'7,"open\n')) == first
        assert "quote" in json.loads(send(line))["note"]
        assert json.loads(send(b"")) == first


def test_json_lines_may_omit_a_field_from_the_first_line_on(model, flows):
    row = flows.row(0, named=True)
    partial = json.dumps({name: row[name] for name in row if name != "service"}).encode() + b"\n"
    with streaming(model) as (send, errors):
        first = json.loads(send(partial))
        assert "No line has had 'service'" in send(b"", errors)
        assert json.loads(send(json.dumps(row | {"service": None}).encode() + b"\n")) == first
        assert "not valid JSON" in json.loads(send(b"{cut\n"))["note"]
        assert json.loads(send(partial)) == first


def test_memory_does_not_grow_with_the_stream(model, flows, monkeypatch, tmp_path):
    used = []

    def batches(*_):
        for _ in range(60):
            used.append(tracemalloc.get_traced_memory()[0])
            yield Table(flows, "csv")

    monkeypatch.setattr("qtriage.pipeline.scoring.read_batches", batches)
    tracemalloc.start()
    try:
        with (tmp_path / "out").open("wb") as file:
            loaded = Loaded(read_model(model), "")
            predict(lambda: loaded, "-", Output(file, tell=print), ReadOptions())
    finally:
        tracemalloc.stop()
    assert used[-1] - used[10] < 50 * flows.height * 2  # Under two bytes a row.


def test_json_lines_keep_text_as_it_is_but_no_control_character(qtriage, saved, flows, model):
    ids = ["=1+1", "\x1b[2J", "\x9b2J\u202e"]
    qtriage("predict", model, saved(flows.head(3).with_columns(id=pl.Series(ids))), "-o", "v.jsonl")
    text = Path("v.jsonl").read_text("utf-8")
    assert text.replace("\n", "").isprintable()
    assert [json.loads(line)["id"] for line in text.splitlines()] == ids


def test_a_zeek_record_is_scored_as_its_log_line_is(qtriage):
    flow = {"id.orig_h": "192.0.2.1", "proto": "tcp", "conn_state": "SF", "local_orig": True}
    records = [
        flow
        | {"uid": f"C{n}", "label": "ab"[n % 2], "local_orig": n % 2 > 0}
        | ({"duration": n} if n % 3 else {})
        for n in range(60)
    ]
    Path("conn.log").write_text("".join(json.dumps(record) + "\n" for record in records))
    qtriage("train", "conn.log", "-o", "model", "--set", "steps=30")
    lines, scorer = qtriage("predict", "model", "conn.log").csv(), RecordScorer(read_model("model"))
    for record, line in zip(records[:4], lines.to_dicts(), strict=False):
        verdict = scorer.score_one(json.dumps(record, indent=2).encode())
        assert (verdict.id, verdict.note) == (line["uid"], None)
        assert verdict.probabilities["a"] == pytest.approx(float(line["p_a"]), abs=1e-5)
    with pytest.raises(DataError, match="'conn_state' of a zeek flow is missing"):
        scorer.score_one(b'{"proto": "tcp"}')


def test_a_stream_takes_up_a_changed_model_under_the_header_that_it_has(
    qtriage, saved, model, flows, tmp_path, monkeypatch
):
    shutil.copytree(model, "live")
    qtriage("train", saved(flows.remove(label="flood")), "-o", "next", "--set", "steps=50")
    flood = Table(flows.filter(label="flood").sort("recent_flows")[-1])

    def batches(*_):
        yield flood
        (tmp_path / "next/model.safetensors").replace("live/model.safetensors")
        yield flood
        (tmp_path / "live/model.safetensors").write_bytes(b"damaged")
        yield flood

    monkeypatch.setattr("qtriage.pipeline.scoring.read_batches", batches)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO()))
    result = qtriage("predict", "live", "-")
    before, after, stale = result.csv().iter_rows(named=True)
    assert (before["prediction"], after["p_flood"]) == ("flood", None)
    assert after["prediction"] not in ("flood", None)
    assert stale == after
    assert "Now serving" in result.err
    assert "previous model still serves" in result.err
