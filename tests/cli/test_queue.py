import io
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import qtriage as package
from qtriage.analyst.queue import spill
from qtriage.data.synthetic import synthetic_capture

ENDS = ["src_ip", "dst_ip", "dst_port", "proto"]
HOSTILE = "=<img src=x onerror=alert(1)></td>\x1b[2J"


@pytest.fixture(scope="module")
def capture():
    return synthetic_capture().gather_every(5)


@pytest.fixture(scope="module")
def scored(capture, model):
    classifier = package.load(model)
    benign = classifier.predict_proba(capture)[:, list(classifier.classes_).index("benign")]
    return capture.with_columns(threat=1 - benign.astype(float), said=classifier.predict(capture))


def test_conversations_have_the_sums_of_their_flows_in_order_of_score(
    qtriage, saved, model, capture, scored
):
    qtriage("queue", model, saved(capture), "-o", "queue.csv")
    found = pl.read_csv("queue.csv", try_parse_dates=True)
    expected = scored.group_by(ENDS).agg(
        pl.mean("threat"),
        pl.len(),
        pl.sum("bytes_sent").alias("sent"),
        pl.min("ts"),
        alarms=(pl.col("said") != "benign").sum(),
    )
    ends = ["source", "destination", "port", "protocol"]
    both = found.join(expected, left_on=ends, right_on=ENDS, maintain_order="left")
    assert both["rank"].to_list() == list(range(1, expected.height + 1))
    assert both["score"].is_sorted(descending=True)
    odds = both["threat"] / (1 - both["threat"]) * both["len"] / (both["len"] + 1)
    np.testing.assert_allclose(both["score"], odds / (1 + odds), atol=1e-5)
    np.testing.assert_allclose(both["first_seen"].dt.epoch("us") / 1e6, both["ts"], rtol=1e-14)
    assert both["rows", "alerts", "bytes_sent"].rows() == both["len", "alarms", "sent"].rows()
    assert set(found["destination"][:2]) == {"203.0.113.1", "203.0.113.2"}
    shown = scored[found["row"] - 1]
    assert shown["src_ip", "said"].rows() == found["source", "verdict"].rows()
    assert found["why"].null_count() == 0


@pytest.mark.parametrize("by", [None, "host", "state"])
def test_batches_and_temporary_files_change_nothing(model, capture, saved, monkeypatch, by):
    path = saved(capture.with_columns(name="www." + pl.col("dst_ip")))
    whole = package.queue(model, path, by=by)
    monkeypatch.setattr("qtriage.readers.source.BLOCK_BYTES", 50_000)
    monkeypatch.setattr(spill, "HELD_BYTES", 30_000)
    parts = package.queue(model, path, by=by, top=4)
    assert_frame_equal(parts, whole.head(4), abs_tol=1e-6)


def test_a_host_has_the_score_of_its_worst_conversation_and_the_sums_of_all(model, capture):
    conversations, hosts = (package.queue(model, capture, by=by) for by in (None, "host"))
    host = hosts.row(by_predicate=pl.col("host") == "192.0.2.11", named=True)
    own = conversations.filter(source="192.0.2.11")
    assert (host["score"], host["destination"]) == (own["score"].max(), "203.0.113.1")
    assert (host["conversations"], host["rows"]) == (own.height, own["rows"].sum())
    peer = hosts.filter(host="203.0.113.1")
    assert peer["bytes_received"].item() == own["bytes_sent"][0]


def test_a_beacon_is_regular_although_it_skips_some_turns(model, capture):
    turns = np.delete(np.arange(100) * 60.0, [10, 11, 40])
    at_random = np.random.default_rng(0).exponential(60, len(turns)).cumsum()
    flows = pl.concat(
        capture[[0] * len(times)].with_columns(ts=1e9 + times[::-1], dst_port=port)
        for port, times in enumerate([turns, at_random, turns[:3]])
    )
    beacon, noise, brief = package.queue(model, flows).sort("port").iter_rows(named=True)
    assert (beacon["interval"], beacon["regularity"]) == (60, 1)
    assert beacon["last_seen"] == datetime.fromtimestamp(1e9 + 99 * 60, UTC)
    assert noise["regularity"] < 0.5
    assert brief["regularity"] is None


def test_plain_rows_are_ranked_one_by_one_under_their_ids(qtriage, saved, model, flows):
    path = saved(flows)
    path.write_text(path.read_text() + "1,2,3,4,5,6,7,8,9,10,11,12\n")
    result = qtriage("queue", model, path, "--jsonl", "--top", 30)
    found = pl.read_ndjson(result.out.encode())
    verdicts = qtriage("predict", model, path).csv().drop_nulls("prediction")
    surest = verdicts.sort(pl.col("p_benign").cast(float))["p_benign"].cast(float)[29]
    assert found.columns == ["rank", "verdict", "score", "rows", "id", "src_ip", "why"]
    assert found.join(verdicts, "id")["p_benign"].cast(float).max() == surest
    assert "The first 30 of 1,000 rows" in result.err
    assert "could not be read" in result.err
    assert (
        "needs source and destination"
        in qtriage("queue", model, path, "--by", "host", status=3).err
    )


def test_a_quiet_capture_and_an_empty_one_say_so(qtriage, saved, model, scored):
    quiet = scored.filter(pl.col("threat") < 0.01, said="benign").drop("threat", "said")
    result = qtriage("queue", model, saved(quiet))
    assert "No alerts" in result.err
    assert result.out.count(" benign ") == 20
    assert "no rows" in qtriage("queue", model, saved(quiet.clear()), status=3).err
    Path("empty").mkdir()
    assert "holds no data files" in qtriage("queue", model, "empty", status=3).err
    assert "overwrite" in qtriage("queue", model, "flows.csv", "--html", "flows.csv", status=2).err


def test_the_benign_class_is_named_where_its_name_does_not_tell(qtriage, saved, flows):
    path = saved(flows.with_columns(pl.col("label").replace("benign", "office")))
    qtriage("train", path, "-o", "model", "--set", "steps=200")
    assert "name it with --benign" in qtriage("queue", "model", path).err
    named = qtriage("queue", "model", path, "--benign", "Office", "-o", "-").csv()
    assert named["verdict"].gather([0, -1]).eq("office").to_list() == [False, True]
    assert "the classes are" in qtriage("queue", "model", path, "--benign", "x", status=2).err


def test_a_model_of_benign_traffic_alone_ranks_by_novelty(qtriage, saved, capture):
    qtriage("train", saved(synthetic_capture(1).filter(label="benign")[::5]), "-o", "model")
    odd = capture[:3].with_columns(
        dst_ip=pl.lit("203.0.113.99"),
        src_ip=pl.lit("192.0.2.99"),
        dst_port=1,
        proto=pl.lit("tcp"),
        bytes_sent=10**10,
        duration=1e-4,
        packets=10**6,
    )
    path = saved(pl.concat([capture, odd], how="vertical_relaxed"))
    result = qtriage("queue", "model", path, "-o", "-")
    assert "The score is novelty" in result.err
    first = result.csv().row(0, named=True)
    assert (first["destination"], first["verdict"]) == ("203.0.113.99", "review")
    novelty = qtriage("predict", "model", path).csv()["novelty"].cast(float)
    assert float(first["score"]) == pytest.approx(1 - (1 - novelty[-3:].mean()) * 4 / 3)


def test_names_stay_text_on_the_terminal_and_in_csv(qtriage, saved, model, capture):
    path = saved(capture.head(50).with_columns(name=pl.lit(HOSTILE)))
    assert "\\x1b[2J" in (printed := qtriage("queue", model, path).out)
    assert "\x1b" not in printed
    written = pl.read_csv(io.StringIO(qtriage("queue", model, path, "-o", "-").out))
    assert written["names"][0].startswith("'=<img")


@pytest.mark.parametrize("groups", [5, 5000])
def test_the_page_works_offline_sorts_filters_and_keeps_text_as_text(
    qtriage, saved, model, browser, groups
):
    number = pl.int_range(pl.len()) % groups
    flows = synthetic_capture()[:10_000].with_columns(
        src_ip=pl.format("10.0.{}.{}", number // 250, number % 250),
        dst_ip=pl.lit("203.0.113.1"),
        dst_port=number,
        proto=pl.lit("tcp"),
        name=pl.when(number == 3).then(pl.lit(HOSTILE)),
    )
    qtriage("queue", model, saved(flows), "--html", "page.html", "-o", "queue.csv")
    ranked = pl.read_csv("queue.csv")

    page, events = browser.new_page(offline=True), []
    for event in "request", "console", "pageerror", "dialog":
        page.on(event, lambda what: events.append(what))
    page.goto(Path("page.html").resolve().as_uri())

    def ports():
        cells = page.locator("tbody tr:not([hidden]) td:nth-child(6)")
        return list(map(int, cells.all_inner_texts()))

    assert ports() == ranked["port"][:200].to_list()
    for expected in range(groups), range(groups)[::-1]:
        page.locator("th button", has_text="Port").click()
        assert ports() == list(expected[:200])
    if groups > 200:
        page.click("#more")
        assert len(ports()) == 400
    page.select_option("#verdict", "benign")
    assert page.inner_text("#count").endswith(f"of {ranked.filter(verdict='benign').height:,}")
    page.select_option("#verdict", index=0)
    page.fill("#words", "ONERROR tcp")
    assert ports() == [3]
    assert "=<img src=x onerror=alert(1)></td>" in page.inner_text("tbody tr:not([hidden])")
    page.fill("#words", "no such host")
    assert page.inner_text("#count") == "Nothing matches"
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert [getattr(event, "url", event) for event in events] == [page.url]


def test_many_flows_get_the_verdicts_and_notes_that_a_few_get(qtriage, saved, model, capture):
    few = capture[:900].with_columns(pl.col("state").replace("REJ", "new"))
    many = qtriage("predict", model, saved(pl.concat([few] * 20))).csv()
    alone = qtriage("predict", model, saved(few)).csv()
    assert alone["note"].count() > 0
    assert many[-900:]["prediction", "note"].equals(alone["prediction", "note"])
    np.testing.assert_allclose(
        many[-900:]["p_scan"].cast(float), alone["p_scan"].cast(float), atol=1e-5
    )
