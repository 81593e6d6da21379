"""Scores, as they are shown."""

from collections.abc import Iterator

from qtriage.display import Block, Grid, worded
from qtriage.evaluation.intervals import Intervals
from qtriage.evaluation.metrics import Confusion, Metrics
from qtriage.wording import counted, listed

_LARGEST_MATRIX, _COMMONEST_MISTAKES = 12, 20


def metric_blocks(metrics: Metrics, intervals: Intervals | None = None) -> Iterator[Block]:
    macro, weighted = worded(metrics.macro_f1), worded(metrics.weighted_f1)
    if intervals:
        macro += f" (95% interval {worded(intervals.macro_f1)})"
        weighted += f" ({worded(intervals.weighted_f1)})"
    yield f"Macro F1 {macro}, weighted F1 {weighted}, on {counted(metrics.rows, 'row')}"
    yield (
        f"Accuracy {worded(metrics.accuracy)}, ROC-AUC {worded(metrics.roc_auc)}, "
        f"PR-AUC {worded(metrics.pr_auc)}, log loss {worded(metrics.log_loss)}, "
        f"calibration error {worded(metrics.calibration_error)}"
    )
    header = ["Class", "Support", "Precision", "Recall", "F1", "ROC-AUC", "PR-AUC"]
    rows: list[list[object]] = [
        [name, each.support, each.precision, each.recall, each.f1, each.roc_auc, each.pr_auc]
        for name, each in metrics.per_class.items()
    ]
    if intervals:
        header.append("Recall, 95%")
        for name, row in zip(metrics.per_class, rows, strict=True):
            row.append(intervals.recall[name])
    yield Grid("classes", header, rows)
    yield from _confusion_tables(metrics.confusion)


def class_notes(metrics: Metrics) -> list[str]:
    absent = {
        "Never trained on, so counted as missed": metrics.untrained_classes,
        "Not in these labels, so not in the means": metrics.absent_classes,
    }
    return [f"{what}: {listed(names)}." for what, names in absent.items() if names]


def _confusion_tables(confusion: Confusion) -> Iterator[Grid]:
    rows = list(zip(confusion.labels, confusion.counts, strict=True))
    is_small = len(confusion.verdicts) <= _LARGEST_MATRIX
    matrix = [[label, *counts] for label, counts in rows]
    yield Grid("confusion", ["True \\ predicted", *confusion.verdicts], matrix, shown=is_small)
    if is_small:
        return
    mistakes = [
        (count, label, verdict)
        for label, counts in rows
        for verdict, count in zip(confusion.verdicts, counts, strict=True)
        if count and verdict != label
    ]
    commonest = sorted(mistakes, reverse=True)[:_COMMONEST_MISTAKES]
    yield Grid(
        None,
        ["Commonest mistakes (--json has the matrix)", "Rows"],
        [(f"{label} taken for {verdict}", count) for count, label, verdict in commonest],
    )
