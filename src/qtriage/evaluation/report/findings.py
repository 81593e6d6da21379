"""What the report shows, as figures and rows."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from qtriage.evaluation import plots as draw
from qtriage.evaluation.drift import LARGE_SHIFT, measure_drift
from qtriage.evaluation.evaluate import Evaluation, Sample
from qtriage.evaluation.metrics import ClassMetrics
from qtriage.models.dqn.scorer import DQNScorer
from qtriage.models.explanation import importance
from qtriage.models.model import Model
from qtriage.pipeline.scoring import features_of
from qtriage.readers import Table

BARS, EXPLAINED_ROWS = 15, 200


class Plot(NamedTuple):
    title: str
    caption: str
    figures: dict[str, Figure]
    """By model."""


def by_class(evaluations: Sequence[Evaluation]) -> list[tuple[str, int, list[ClassMetrics]]]:
    """Each class, its rows and each model's scores. Models may spell a class differently."""
    spelt = [each.metrics.per_class for each in evaluations]
    firsts = evaluations[0].class_of
    shared = [label for label in firsts if all(label in each.class_of for each in evaluations)]
    names = {firsts[label]: [each.class_of[label] for each in evaluations] for label in shared}
    return [
        (name, scores.support, [own[as_] for own, as_ in zip(spelt, names[name], strict=True)])
        for name, scores in spelt[0].items()
        if name in names
    ]


def plots(evaluations: Mapping[str, Evaluation], sample: Sample) -> list[Plot]:
    fair, even = sample.fair(), sample.even(EXPLAINED_ROWS)
    drawn = {name: _figures(each, fair, even) for name, each in evaluations.items()}
    captions = {
        "Confusion matrix": "Shaded by the share of each true class.",
        "Precision and recall": "Each class against the rest, the rarest first.",
        "ROC": "Each class against the rest, the rarest first.",
        "Calibration": "Below the diagonal, the model is surer than it should be.",
        "Learning curve": "On samples of rows, and the mean over a model's networks. "
        "The held-out line ends where those rows joined training.",
        "Importance": "How far the log-odds of a verdict move when a cell takes typical training "
        f"values, or a call is left out. On {even.cells.height:,} rows, spread evenly over the "
        "verdicts.",
        "Drift": f"How far each column has moved from training, on {fair.cells.height:,} rows. "
        f"An index past the line at {LARGE_SHIFT} is large, and is drift if beyond chance.",
        "Class mix": "Probabilities assume the mix of the training rows.",
    }
    return [
        Plot(title, caption, {name: own[at] for name, own in drawn.items() if own[at]})
        for at, (title, caption) in enumerate(captions.items())
    ]


def drift(model: Model, features: pl.DataFrame) -> dict[str, float]:
    """The stability index of each column, the verdicts and novelty. What has drifted is first."""
    return {
        f"{shift.name} (drifted)" if shift.drifted else shift.name: shift.index
        for shift in measure_drift(model, features).shifts
    }


def _figures(evaluation: Evaluation, fair: Table, even: Table) -> list[Any]:
    model, curves = evaluation.model, evaluation.totals.rankings
    moved = _bars(drift(model, features_of(model, fair).features), "Population stability index")
    if moved:
        moved.axes[0].axvline(LARGE_SHIFT, color="0.4", linestyle=":")
    return [
        draw.confusion_matrix(evaluation.metrics.confusion),
        draw.pr_curves(curves),
        draw.roc_curves(curves),
        draw.reliability(evaluation.totals),
        _learning_curve(model),
        _bars(importance(model, features_of(model, even).features), "Mean change in log-odds"),
        moved,
        _class_mix(evaluation),
    ]


def _bars(sizes: Mapping[str, float], measure: str) -> Figure | None:
    names = list(sizes)[:BARS]
    return draw.grouped_bars(names, {measure: {"": [sizes[n] for n in names]}}) if names else None


def _class_mix(evaluation: Evaluation) -> Figure:
    model, metrics = evaluation.model, evaluation.metrics
    counts = zip(evaluation.totals.classes, model.counts, strict=True)
    before = {name: 100 * count / sum(model.counts) for name, count in counts}
    now = {name: 100 * each.support / metrics.rows for name, each in metrics.per_class.items()}
    moved = sorted(before | now, key=lambda name: -abs(before.get(name, 0) - now.get(name, 0)))
    mixes = {"training": before, "this data": now}
    series = {side: [mix.get(name, 0) for name in moved[:BARS]] for side, mix in mixes.items()}
    return draw.grouped_bars(moved[:BARS], {"Per cent of rows": series})


def _learning_curve(model: Model) -> Figure | None:
    curves = [m.curve for m in model.scorer.leaves() if isinstance(m, DQNScorer) and m.curve]
    if not curves:
        return None

    def mean(lines: list[list[float]] | list[list[int]]) -> list[float]:
        return [float(np.mean(points)) for points in zip(*filter(None, lines), strict=False)]

    lines = {
        "training rows": mean([curve.training for curve in curves]),
        "held-out rows": mean([curve.validation for curve in curves]),
    }
    return draw.learning_curves(mean([curve.steps for curve in curves]), lines)
