from pathlib import Path

import polars as pl
import pytest

from qtriage.evaluation.evaluate import Sample, evaluate_batches
from qtriage.evaluation.report import findings
from qtriage.models.file import read_model
from qtriage.readers import ReadOptions, read_batches
from qtriage.schema.conform import conform

HOSTILE = "<img src=x onerror=alert(1)>$x$"


@pytest.mark.parametrize(("classes", "models"), [(2, ["a", "b"]), (60, ["a"])])
def test_the_page_works_offline_sorts_and_keeps_text_as_text(
    qtriage, saved, flows, browser, classes, models
):
    ranks = (pl.col("bytes_sent").rank("ordinal") - 1) ** 2 * classes // flows.height**2
    labels = pl.format("family {}", ranks).replace("family 0", HOSTILE)
    path = saved(flows.with_columns(label=labels, id=pl.format("</td><script>{}", "id")))
    for seed, name in enumerate(models):
        qtriage("train", path, "-o", name, "--set", "steps=20", "--seed", seed)
    others = [word for name in models[1:] for word in ("--against", name)]
    scores = qtriage("evaluate", "a", path, *others, "--html", "page.html", "--json").json()

    page, events = browser.new_page(offline=True), []
    for event in "request", "console", "pageerror", "dialog":
        page.on(event, lambda what: events.append(what))
    page.goto(Path("page.html").resolve().as_uri())
    headline = page.locator("#scores tbody td:nth-child(2)").all_inner_texts()
    assert headline == [
        f"{s['macro_f1']:.3f}" for s in (scores, *scores.get("against", {}).values())
    ]
    assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 8 * len(
        models
    )
    assert HOSTILE in page.locator("#classes td.name").all_inner_texts()
    assert "</td><script>" in page.inner_text("#mistakes")
    f1 = sorted(each["f1"] for each in scores["per_class"].values())
    for expected in f1, f1[::-1]:
        page.locator("#classes button", has_text="F1").first.click()
        shown = page.locator("#classes tbody td:nth-child(5)").all_inner_texts()
        assert shown == [f"{value:.3f}" for value in expected]
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert [getattr(event, "url", event) for event in events] == [page.url]


def test_drift_names_the_columns_that_moved_and_no_other(flows, model):
    trained = read_model(model)
    moved = flows.with_columns(pl.col("duration") * 20, state=pl.lit("new"), packets=None)
    indices = findings.drift(trained, conform(moved, trained.schema))
    drifted = {name.removesuffix(" (drifted)") for name in indices if name.endswith("(drifted)")}
    assert drifted - {"verdicts", "novelty"} == {"duration", "state", "packets"}


def test_a_wrong_label_is_the_worst_mistake_and_the_sample_is_bounded(saved, flows, model):
    trained = read_model(model)
    surest = int(trained.score(flows).probabilities[:, 0].argmax())
    labels = flows["label"].clone().scatter(surest, "scan")
    paths = [saved(flows, "a.csv")] * 3 + [saved(flows.with_columns(labels), "b.csv")]
    sample = Sample()
    found = evaluate_batches({"m": trained}, read_batches(paths), ReadOptions(), sample)["m"]
    worst = found.mistakes[0]
    assert (worst["row"], worst["id"]) == (3001 + surest, str(flows["id"][surest]))
    assert (worst["label"], worst["verdict"]) == ("scan", "benign")
    assert sample.fair().cells.height == 2048
    assert (sample.even(200).cells["label"] == "benign").mean() < 0.6


def test_the_page_overwrites_no_input(qtriage, saved, flows, model):
    path = saved(flows)
    assert "would overwrite" in qtriage("evaluate", model, path, "--html", path, status=2).err
