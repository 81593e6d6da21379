"""How well verdicts and probabilities match the labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from qtriage.evaluation.rankings import Rankings
from qtriage.schema.labels import class_counts
from qtriage.statistics import f1_scores

Floats = NDArray[np.floating]

_CALIBRATION_BINS, _FINE_BINS = 15, 30
"""The fine bins also add up to the 10 of the reliability plot."""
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
    """How well verdicts and probabilities match the labels.

    Attributes
    ----------
    rows : int
        The labelled rows that were scored.
    macro_f1 : float
        The mean F1 of the classes in the labels.
    weighted_f1 : float
        That mean, with each class weighed by its rows.
    accuracy : float
        The share of right verdicts.
    roc_auc, pr_auc : float or None
        The mean, over the classes, of the area under the ROC curve and of average precision.
    log_loss : float or None
        The mean of minus the logarithm of the label's probability.
    calibration_error : float
        How far the likeliest class's probability lies from how often it is right, over 15 bins.
    per_class : dict
        Each class's ``precision``, ``recall``, ``f1``, ``support``, ``roc_auc`` and ``pr_auc``,
        the rarest class first.
    confusion : Confusion
        ``counts[i][j]`` rows of the class ``labels[i]`` got the verdict ``verdicts[j]``.
    untrained_classes : list of str
        In the labels but not in the model: every row of theirs is a miss.
    absent_classes : list of str
        In the model but not in the labels: they are in no mean.
    """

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
    absent_classes: list[str]


def pool(parts: Sequence[Outcomes]) -> Outcomes:
    """Join folds. A class that one fold's model lacks has probability 0 there."""
    classes = list(dict.fromkeys(name for part in parts for name in part.classes))
    blocks = [np.zeros((len(part.labels), len(classes)), np.float32) for part in parts]
    for block, part in zip(blocks, parts, strict=True):
        block[:, [classes.index(name) for name in part.classes]] = part.probabilities
    labels = pl.concat([part.labels for part in parts])
    verdicts = pl.concat([part.verdicts for part in parts])
    return Outcomes(labels, verdicts, classes, np.concatenate(blocks))


class Totals:
    """All that the figures need of outcomes, which can then come batch by batch."""

    def __init__(self, classes: Sequence[str], bounded: bool = True) -> None:
        self.classes, self.rankings = classes, Rankings(classes, bounded)
        self.pairs = pl.DataFrame(
            schema={"label": pl.String, "verdict": pl.String, "rows": pl.Int64}
        )
        self.calibration = np.zeros((3, _FINE_BINS))
        """By the top probability: the rows, the sum of that probability, and the rows it suits."""
        self._loss, self._trained_rows = 0.0, 0

    @classmethod
    def of(cls, outcomes: Outcomes) -> "Totals":
        totals = cls(outcomes.classes, bounded=False)
        totals.add(outcomes)
        return totals

    def add(self, outcomes: Outcomes) -> None:
        pairs = pl.DataFrame({"label": outcomes.labels, "verdict": outcomes.verdicts, "rows": 1})
        pairs = pl.concat([self.pairs, pairs], how="vertical_relaxed")
        self.pairs = pairs.group_by("label", "verdict").sum()
        truth, probabilities = class_numbers(outcomes.labels, self.classes), outcomes.probabilities
        self.rankings.add(truth, probabilities)

        top = probabilities.max(axis=1)
        bins = np.minimum((top * _FINE_BINS).astype(int), _FINE_BINS - 1)
        right = probabilities.argmax(axis=1) == truth
        self.calibration += [np.bincount(bins, each, _FINE_BINS) for each in (None, top, right)]

        trained = np.flatnonzero(truth >= 0)  # Any other row's loss is infinite.
        given = probabilities[trained, truth[trained]].astype(np.float64)
        self._loss -= float(np.log(given.clip(_SMALLEST_PROBABILITY)).sum())
        self._trained_rows += len(trained)

    def calibration_in(self, bins: int) -> Floats:
        return np.asarray(self.calibration.reshape(3, bins, -1).sum(axis=2))

    def metrics(self) -> Metrics:
        weights = self.pairs["rows"].to_numpy()
        labels, verdicts, cells = confusion_cells(
            self.pairs["label"], self.pairs["verdict"], weights
        )
        counts = np.bincount(cells, weights, len(labels) * len(verdicts)).astype(np.int64)
        counts = counts.reshape(len(labels), -1)
        precision, recall, f1 = precision_recall_f1(counts)
        support, rows = counts.sum(axis=1), int(counts.sum())
        per_class = {
            name: ClassMetrics(
                precision.item(i),
                recall.item(i),
                f1.item(i),
                support.item(i),
                *self._areas(name, support.item(i) / rows),
            )
            for i, name in enumerate(labels)
        }
        _, stated, right = self.calibration_in(_CALIBRATION_BINS)
        has_loss = self._trained_rows and len(self.classes) > 1
        return Metrics(
            rows=rows,
            macro_f1=float(f1.mean()),
            weighted_f1=float(np.average(f1, weights=support)),
            accuracy=float(np.trace(counts) / rows),
            roc_auc=_mean([scores.roc_auc for scores in per_class.values()]),
            pr_auc=_mean([scores.pr_auc for scores in per_class.values()]),
            log_loss=self._loss / self._trained_rows if has_loss else None,
            calibration_error=float(np.abs(stated - right).sum() / rows),
            per_class=per_class,
            confusion=Confusion(labels, verdicts, counts.tolist()),
            untrained_classes=[name for name in labels if name not in self.classes],
            absent_classes=[name for name in self.classes if name not in labels],
        )

    def _areas(self, name: str, share: float) -> tuple[float | None, float | None]:
        ranking = self.rankings.get(name)
        if share == 1 or (ranking is None and len(self.classes) == 1):
            return None, None
        if ranking is None:  # The model lacks the class. This is what any constant score gets.
            return 0.5, share
        return ranking.areas()


def measure(outcomes: Outcomes) -> Metrics:
    """Every figure that `evaluate` reports."""
    return Totals.of(outcomes).metrics()


def confusion_cells(
    labels: pl.Series, verdicts: pl.Series, weights: np.ndarray | None = None
) -> tuple[list[str], list[str], NDArray[np.int64]]:
    """The confusion matrix's rows and columns, and each row's cell in the flattened matrix.

    The columns start with the rows, so that hits lie on the diagonal.
    """
    down = list(class_counts(labels, weights))
    across = down + sorted(set(verdicts.unique()) - set(down))
    return down, across, class_numbers(labels, down) * len(across) + class_numbers(verdicts, across)


def precision_recall_f1(counts: NDArray[np.number]) -> tuple[Floats, Floats, Floats]:
    """By true class. A class that is never predicted has precision 0."""
    hits = np.diagonal(counts).astype(np.float64)
    actual, predicted = counts.sum(axis=1), counts.sum(axis=0)[: len(hits)]
    precision = np.divide(hits, predicted, out=np.zeros_like(hits), where=predicted > 0)
    return precision, hits / actual, f1_scores(hits, actual, predicted)


def class_numbers(names: pl.Series, known: Sequence[str]) -> NDArray[np.int64]:
    """-1 for a name that is not known."""
    codes = names.replace_strict(list(known), range(len(known)), default=-1, return_dtype=pl.Int64)
    return codes.to_numpy()


def _mean(values: list[float | None]) -> float | None:
    defined = [value for value in values if value is not None]
    return float(np.mean(defined)) if defined else None
