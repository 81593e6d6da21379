"""How well verdicts and probabilities match the labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.metrics import average_precision_score, roc_auc_score

from qtriage.schema.labels import class_counts
from qtriage.statistics import f1_scores

Floats = NDArray[np.floating]

_CALIBRATION_BINS = 15
_SMALLEST_PROBABILITY = 1e-15


@dataclass(frozen=True)
class Outcomes:
    """For each labelled row: its class, its verdict, and its probability of each of `classes`."""

    labels: pl.Series
    verdicts: pl.Series
    classes: Sequence[str]
    probabilities: Floats

    def filter(self, mask: NDArray[np.bool_]) -> "Outcomes":
        labels, verdicts = self.labels.filter(mask), self.verdicts.filter(mask)
        return Outcomes(labels, verdicts, self.classes, self.probabilities[mask])


class ClassMetrics(msgspec.Struct, frozen=True):
    """One class against the rest. The areas are None where either side has no rows."""

    precision: float
    recall: float
    f1: float
    support: int
    roc_auc: float | None
    pr_auc: float | None


class Confusion(msgspec.Struct, frozen=True):
    """`counts[i][j]` rows of the class `labels[i]` got the verdict `verdicts[j]`."""

    labels: list[str]
    verdicts: list[str]
    counts: list[list[int]]


class Metrics(msgspec.Struct, frozen=True):
    """Macro figures are means over the classes in the labels. Classes come rarest first."""

    rows: int
    macro_f1: float
    weighted_f1: float
    accuracy: float
    roc_auc: float | None
    pr_auc: float | None
    log_loss: float | None
    calibration_error: float
    per_class: dict[str, ClassMetrics]
    confusion: Confusion
    untrained_classes: list[str]
    """In the labels but not in the model: every row of theirs is a miss."""
    absent_classes: list[str]
    """In the model but not in the labels: they are in no mean."""


def pool(parts: Sequence[Outcomes]) -> Outcomes:
    """Join batches or folds. A class that one fold's model lacks has probability 0 there."""
    classes = list(dict.fromkeys(name for part in parts for name in part.classes))
    blocks = [np.zeros((len(part.labels), len(classes)), np.float32) for part in parts]
    for block, part in zip(blocks, parts, strict=True):
        block[:, [classes.index(name) for name in part.classes]] = part.probabilities
    labels = pl.concat([part.labels for part in parts])
    verdicts = pl.concat([part.verdicts for part in parts])
    return Outcomes(labels, verdicts, classes, np.concatenate(blocks))


def measure(outcomes: Outcomes) -> Metrics:
    """Every figure that `evaluate` reports."""
    labels, verdicts, cells = confusion_cells(outcomes)
    counts = np.bincount(cells, minlength=len(labels) * len(verdicts)).reshape(len(labels), -1)
    precision, recall, f1 = precision_recall_f1(counts)
    support = counts.sum(axis=1)
    per_class = {
        name: ClassMetrics(
            precision.item(i), recall.item(i), f1.item(i), support.item(i), *_areas(outcomes, name)
        )
        for i, name in enumerate(labels)
    }
    truth = _codes(outcomes.labels, outcomes.classes)
    return Metrics(
        rows=len(cells),
        macro_f1=float(f1.mean()),
        weighted_f1=float(np.average(f1, weights=support)),
        accuracy=float(np.trace(counts) / len(cells)),
        roc_auc=_mean([scores.roc_auc for scores in per_class.values()]),
        pr_auc=_mean([scores.pr_auc for scores in per_class.values()]),
        log_loss=_log_loss(truth, outcomes.probabilities),
        calibration_error=expected_calibration_error(truth, outcomes.probabilities),
        per_class=per_class,
        confusion=Confusion(labels, verdicts, counts.tolist()),
        untrained_classes=[name for name in labels if name not in outcomes.classes],
        absent_classes=[name for name in outcomes.classes if name not in labels],
    )


def confusion_cells(outcomes: Outcomes) -> tuple[list[str], list[str], NDArray[np.int64]]:
    """The confusion matrix's rows and columns, and each row's cell in the flattened matrix.

    The columns start with the rows, so that hits lie on the diagonal.
    """
    labels = list(class_counts(outcomes.labels))
    verdicts = labels + sorted(set(outcomes.verdicts.unique()) - set(labels))
    cells = _codes(outcomes.labels, labels) * len(verdicts) + _codes(outcomes.verdicts, verdicts)
    return labels, verdicts, cells


def precision_recall_f1(counts: NDArray[np.number]) -> tuple[Floats, Floats, Floats]:
    """By true class. A class that is never predicted has precision 0."""
    hits = np.diagonal(counts).astype(np.float64)
    actual, predicted = counts.sum(axis=1), counts.sum(axis=0)[: len(hits)]
    precision = np.divide(hits, predicted, out=np.zeros_like(hits), where=predicted > 0)
    return precision, hits / actual, f1_scores(hits, actual, predicted)


def expected_calibration_error(truth: NDArray[np.int64], probabilities: Floats) -> float:
    """The mean gap between the top probability and how often it is right, in equal-width bins."""
    top = probabilities.max(axis=1)
    bins = np.minimum((top * _CALIBRATION_BINS).astype(int), _CALIBRATION_BINS - 1)
    gaps = np.bincount(bins, weights=top - (probabilities.argmax(axis=1) == truth))
    return float(np.abs(gaps).sum() / len(truth))


def _log_loss(truth: NDArray[np.int64], probabilities: Floats) -> float | None:
    """Over the rows of trained classes: any other row's loss is infinite."""
    rows = np.flatnonzero(truth >= 0)
    given = probabilities[rows, truth[rows]].astype(np.float64)
    return float(-np.log(given.clip(_SMALLEST_PROBABILITY)).mean()) if len(rows) else None


def _areas(outcomes: Outcomes, name: str) -> tuple[float | None, float | None]:
    members = (outcomes.labels == name).to_numpy()
    if members.all():
        return None, None
    if name not in outcomes.classes:
        return 0.5, float(members.mean())  # What any constant score gets.
    scores = outcomes.probabilities[:, outcomes.classes.index(name)]
    return float(roc_auc_score(members, scores)), float(average_precision_score(members, scores))


def _codes(names: pl.Series, known: Sequence[str]) -> NDArray[np.int64]:
    codes = names.replace_strict(list(known), range(len(known)), default=-1, return_dtype=pl.Int64)
    return codes.to_numpy()


def _mean(values: list[float | None]) -> float | None:
    defined = [value for value in values if value is not None]
    return float(np.mean(defined)) if defined else None
