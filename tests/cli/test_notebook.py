"""`evaluate` and `validate` from Python give the commands' figures, and display as tables."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from qtriage import DQNClassifier, QtriageError, drift, evaluate, load, read, tune, validate
from qtriage.data.synthetic import synthetic_capture

QUICK = ("--set", "steps=200")
HOSTILE = "<img src=x onerror=alert(1)>\x1b[2J"


def quick():
    return DQNClassifier(steps=200)


def as_pandas(frame):
    return pd.DataFrame(frame.to_dict(as_series=False))


FORMS = {
    "path": lambda frame, path: [path],
    "read": lambda frame, path: [read(path)],
    "polars": lambda frame, path: [frame],
    "pandas": lambda frame, path: [as_pandas(frame)],
    "X and y": lambda frame, path: [as_pandas(frame.drop("label")), frame["label"].to_numpy()],
}


@pytest.mark.parametrize("form", FORMS)
def test_evaluate_gives_what_the_command_prints(qtriage, saved, flows, model, form):
    printed = qtriage("evaluate", model, path := saved(flows), "--json").json()
    assert evaluate(model, *FORMS[form](flows, path)).to_dict() == printed


@pytest.mark.parametrize("form", FORMS)
def test_validate_gives_what_the_command_prints(qtriage, saved, flows, form):
    printed = qtriage("validate", path := saved(flows), *QUICK, "--json").json()
    assert validate(quick(), *FORMS[form](flows, path)).to_dict() == printed


def test_another_decision_and_other_models(qtriage, saved, flows, model, tmp_path):
    load(model).save(other := tmp_path / "other")
    options = "--against", other, "--reward-exponent", 1, "--json"
    printed = qtriage("evaluate", model, saved(flows), *options).json()
    found = evaluate(load(model), flows, against=other, reward_exponent=1)
    assert found.to_dict() == printed != evaluate(model, flows, against=other).to_dict()
    assert list(evaluate(load(model), flows, against=[load(model)]).against) == ["DQNClassifier.1"]


def test_the_report_of_a_frame_overwrites_no_model(flows, model, tmp_path):
    evaluate(load(model), flows[::10], html=tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text().count("data:image/png") == 8
    with pytest.raises(QtriageError):
        evaluate(model, flows, html=model / "model.safetensors")
    assert load(model).classes_.size == 5


@pytest.mark.parametrize("classes", [[0, 1], [False, True], [2.0, 10.0]], ids=str)
def test_arrays_and_labels_that_are_no_text(classes):
    X = np.random.default_rng(0).normal(size=(300, 3))
    y = np.array(classes)[(X[:, 0] > 0.5).astype(int)]
    fitted = quick().fit(X, y)
    assert evaluate(fitted, X, y).metrics.accuracy == pytest.approx(fitted.score(X, y))
    assert validate(fitted, X, y).metrics.macro_f1 > 0.9


def test_call_lists_of_any_length():
    X, y = [["NtOpenFile", "NtClose"], ["socket", "send", "recv"]] * 40, ["a", "b"] * 40
    assert evaluate(quick().fit(X, y), X[::2], y[::2]).metrics.accuracy == 1


def test_labels_that_are_given_win_and_take_no_features_place(flows, model):
    wrong = flows["label"].reverse()
    assert evaluate(model, flows, wrong).metrics.accuracy < evaluate(model, flows).metrics.accuracy
    X = pl.DataFrame({"bytes": [40, 900, 52, 7000] * 25})
    y = X["bytes"] > 100  # It has the feature's name.
    assert evaluate(quick().fit(X, y), X, y).metrics.accuracy == 1


def test_the_label_map_of_training_is_applied_once(flows):
    data = read(flows, label_map={"scan": "flood", "flood": "scan"})
    fitted = quick().fit(data.X, data.y)
    forms = [data], [data.X, data.y], [flows], [flows.drop("label"), flows["label"]]
    accuracies = {evaluate(fitted, *form).metrics.accuracy for form in forms}
    assert accuracies == {fitted.score(data.X, data.y)}


@pytest.mark.parametrize("kind", ["group", "time"])
def test_groups_and_times_are_a_column_or_values(qtriage, saved, flows, tmp_path, kind):
    keys = np.arange(len(flows)) * 7 % 40
    path = saved(keyed := flows.with_columns(week=keys))
    options = "--split", f"{kind}:week", "--scores", "scores.csv", "--json"
    printed = qtriage("validate", path, *QUICK, *options).json()
    by_name = validate(quick(), keyed, scores=True, **{f"{kind}s": "week"})
    assert by_name.to_dict() == printed
    assert validate(quick(), flows, **{f"{kind}s": keys}).metrics == by_name.metrics
    written = pl.read_csv(tmp_path / "scores.csv")
    assert_frame_equal(by_name.scores, written, check_dtypes=False, abs_tol=1e-5)


def test_what_was_read_remembers_its_captures(qtriage, saved):
    days = [synthetic_capture(day)[::8] for day in (0, 1)]
    labels = pl.when(pl.int_range(pl.len()) % 3 == 0).then(pl.lit("a")).otherwise(pl.lit("b"))
    paths = [saved(day.with_columns(label=labels), f"{at}.csv") for at, day in enumerate(days)]
    printed = qtriage("validate", *paths, *QUICK, "--jobs", 1, "--json").json()
    found = validate(quick(), read(paths)).to_dict()
    assert found["split"] == "captures"
    assert found["folds"] == printed["folds"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X, y: validate(object(), X, y), "takes a qtriage estimator"),
        (lambda X, y: validate(quick(), X, y[1:]), "1,000 rows, but y has 999"),
        (lambda X, y: validate(quick(), X, y.to_frame()), "y must be one column"),
        (lambda X, y: validate(quick(), X, y, groups=[1]), "but groups has 1"),
        (lambda X, y: validate(quick(), X, y, groups="id", times="id"), "only one of"),
        (lambda X, y: validate(quick(), X), "Name the label column"),
        (lambda X, y: evaluate(quick(), X, y), "fitted qtriage estimator"),
    ],
    ids=["estimator", "short y", "wide y", "groups", "two splits", "no labels", "unfitted"],
)
def test_a_mistake_gets_a_clear_error(flows, call, message):
    with pytest.raises(QtriageError, match=message):
        call(flows.drop("label"), flows["label"])


def test_a_result_reads_as_the_command_prints_it(qtriage, saved, flows, model):
    found = evaluate(model, flows)
    printed = qtriage("evaluate", model, saved(flows)).out
    assert repr(found).split()[: len(printed.split())] == printed.split()
    classes = found.tables["classes"]
    assert classes["F1"].to_list() == [each.f1 for each in found.metrics.per_class.values()]
    assert found.tables["confusion"][:, 1:].to_numpy().tolist() == found.metrics.confusion.counts


def test_users_text_stays_text(flows, model, browser):
    rows = flows.with_columns(pl.col("label").replace("scan", HOSTILE), pl.lit(1).alias(HOSTILE))
    page = browser.new_page()
    for result in read(rows), evaluate(model, rows), validate(quick(), rows):
        assert "\x1b" not in repr(result)
        assert all(len(table.columns) > 1 for table in result.tables.values())
        page.set_content(result._repr_html_())
        assert page.locator("img").count() == 0
        assert "<img src=x onerror=alert(1)>" in page.locator("table").first.inner_text()


def test_drift_shows_as_the_commands_summary_and_is_a_frame(qtriage, saved, flows, model):
    moved = flows.with_columns(pl.col("packets") * 50)
    printed, found = qtriage("drift", model, saved(moved), status=6).out, drift(model, moved)
    assert repr(found).split() == printed.split()
    assert found.filter("drifted")["name"][0] == "packets"
    assert repr(found.head(2)).startswith("shape: (2, 8)")
    assert "<td" in found._repr_html_() != found.head(2)._repr_html_()


def test_a_search_shows_its_figures(flows):
    X, space = flows.drop("id", "label", "src_ip", strict=False), {"steps": [200]}
    tuned = tune(DQNClassifier(steps=1), X, flows["label"], space=space, trials=2, n_jobs=1)
    _, search = tuned
    assert f"{search.macro_f1:.4f} at best" in repr(tuned)
    assert tuned.tables["changes"].rows() == [("steps", "200")]


def test_a_long_table_is_shown_short_and_given_whole():
    data = read(pl.DataFrame({"bytes": np.arange(400) % 7, "label": np.arange(400) % 45}))
    assert "And 15 more, which tables['classes'] has." in repr(data)
    assert data.tables["classes"].height == 45
