"""One model trained and tested, and the paper's measures of it."""

import warnings
from typing import Any

import msgspec
import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

from qtriage.evaluation.metrics import Metrics, Outcomes, measure
from qtriage.studies.runner import cpu_clock
from qtriage.studies.sinner.holdout import Holdout


class Trial(msgspec.Struct, frozen=True):
    """The answers on the test rows, from which any measure can be taken later."""

    classes: list[str]
    verdicts: list[str]
    probabilities: list[list[float]]
    training_seconds: float
    inference_seconds: float


class Score(msgspec.Struct, frozen=True):
    metrics: Metrics
    """Its AUCs come from the probabilities."""
    verdict_auc: dict[str, float]
    """Each class against the rest, from hard predictions: the paper's AUC, except for RTF."""
    pairwise_auc: float | None
    """Macro one against one, from the probabilities: the paper's AUC for RTF."""
    unseen_macro_f1: float | None
    training_seconds: float
    inference_seconds: float

    @property
    def macro_verdict_auc(self) -> float:
        return float(np.mean(list(self.verdict_auc.values())))


def run_trial(estimator: Any, X: pl.DataFrame, y: pl.Series, X_test: pl.DataFrame) -> Trial:
    with cpu_clock() as training:
        estimator.fit(X, y)
    # The paper gives every row a family, so a row that would go to review gets one too.
    with warnings.catch_warnings(action="ignore", category=UserWarning), cpu_clock() as inference:
        verdicts = estimator.predict(X_test)
    probabilities = estimator.predict_proba(X_test).tolist()
    answers = estimator.classes_.tolist(), verdicts.tolist(), probabilities
    return Trial(*answers, training.seconds, inference.seconds)


def score(trial: Trial, holdout: Holdout) -> Score:
    verdicts, probabilities = pl.Series(trial.verdicts), np.array(trial.probabilities)
    outcomes = Outcomes(holdout.y_test, verdicts, trial.classes, probabilities)
    metrics, unseen = measure(outcomes), outcomes.filter(~holdout.seen)
    return Score(
        metrics,
        verdict_auc(metrics),
        _pairwise_auc(outcomes),
        measure(unseen).macro_f1 if len(unseen.labels) else None,
        trial.training_seconds,
        trial.inference_seconds,
    )


def verdict_auc(metrics: Metrics) -> dict[str, float]:
    """The ROC curve of hard predictions has one corner, so its area is (1 + TPR - FPR) / 2."""
    counts = np.array(metrics.confusion.counts)
    hits, actual = counts.diagonal(), counts.sum(axis=1)
    false_alarms = counts.sum(axis=0)[: len(hits)] - hits
    areas = (1 + hits / actual - false_alarms / (counts.sum() - actual).clip(1)) / 2
    return dict(zip(metrics.confusion.labels, areas.tolist(), strict=True))


def _pairwise_auc(outcomes: Outcomes) -> float | None:
    if set(outcomes.labels) != set(outcomes.classes):
        return None
    truth = outcomes.labels.cast(pl.Enum(outcomes.classes)).to_physical().to_numpy()
    scores = outcomes.probabilities if len(outcomes.classes) > 2 else outcomes.probabilities[:, 1]
    return float(roc_auc_score(truth, scores, multi_class="ovo"))
