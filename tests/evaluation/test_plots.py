import numpy as np
import polars as pl
import pytest

from qtriage.evaluation import plots
from qtriage.evaluation.metrics import Outcomes, Totals, measure
from qtriage.evaluation.rankings import Ranking

AWKWARD = ["$\\frac{$", "_hidden", "a\x00b", "木马"]


def outcomes(classes, rows=400):
    rng = np.random.default_rng(0)
    truth = np.arange(rows) % len(classes)
    scores = rng.random((rows, len(classes))) + 0.5 * np.eye(len(classes))[truth]
    names = pl.Series(classes)
    return Outcomes(names.gather(truth), names.gather(scores.argmax(axis=1)), classes, scores)


@pytest.mark.filterwarnings("error")
def test_any_class_name_is_drawn_as_text():
    found = outcomes(AWKWARD)
    series = dict.fromkeys(AWKWARD, (1.0, None, -2.0, 0.0))
    bars = plots.grouped_bars(AWKWARD, {AWKWARD[0]: series}, AWKWARD[0])
    curves = plots.roc_curves(Totals.of(found).rankings, AWKWARD[0])
    for figure in (bars, curves, plots.confusion_matrix(measure(found).confusion, AWKWARD[0])):
        assert plots.render(figure).startswith(b"\x89PNG")
    for figure in (bars, curves):
        assert len(figure.legends[0].get_texts()) == len(AWKWARD)


def test_a_rare_class_is_shaded_by_its_own_rows():
    labels = pl.Series(["common"] * 1000 + ["rare"] * 4)
    verdicts = pl.Series(["common"] * 1001 + ["rare"] * 3)
    confusion = measure(Outcomes(labels, verdicts, ["common"], np.ones((1004, 1)))).confusion
    axes = plots.confusion_matrix(confusion).axes[0]
    assert axes.images[0].get_array().tolist() == [[0.75, 0.25], [0, 1]]
    assert [text.get_text() for text in axes.texts] == ["3", "1", "1,000"]


def test_the_names_of_sixty_classes_do_not_overlap():
    found = outcomes([f"family {number}" for number in range(60)])
    figure = plots.confusion_matrix(measure(found).confusion)
    figure.draw_without_rendering()
    for names in (figure.axes[0].get_xticklabels(), figure.axes[0].get_yticklabels()):
        boxes = [name.get_window_extent() for name in names]
        assert len(boxes) == 60
        assert all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_the_legend_gives_each_curve_its_area():
    figure = plots.roc_curves({"worm": Ranking([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])})
    assert figure.legends[0].get_texts()[0].get_text() == "worm (0.750)"
