"""Classes, columns and scores as tables for a terminal."""

from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING

from qtriage.cli.terminal import show, show_table, tell_notes
from qtriage.wording import counted, listed

if TYPE_CHECKING:
    from qtriage.data.columns import ColumnReport
    from qtriage.evaluation.intervals import Intervals
    from qtriage.evaluation.metrics import Confusion, Metrics

_LARGEST_MATRIX, _COMMONEST_MISTAKES = 12, 20
_FEATURES_SHOWN, _DROPPED_SHOWN = 12, 100


def show_classes(counts: Mapping[str, int], conversations: Mapping[str, int] | None = None) -> None:
    total, header = sum(counts.values()), ["Class", "Rows", "Share"]
    rows = [[name, f"{count:,}", f"{count / total:.2%}"] for name, count in counts.items()]
    if conversations:
        header.append("Conversations")
        rows = [[*row, f"{conversations[row[0]]:,}"] for row in rows]
    show_table(header, rows)


def show_columns(report: "ColumnReport", every: bool = False) -> None:
    """What became of each column. Unless `every`, a long list of names is cut short."""
    features = {name: f"learnt as {kind}" for name, kind in report.kinds.items()}
    dropped = {name: f"left out: {reason}" for name, reason in report.dropped.items()}
    rows = []
    for uses, limit in (features, _FEATURES_SHOWN), (dropped, _DROPPED_SHOWN):
        by_use = defaultdict(list)
        for name, use in uses.items():
            by_use[use].append(name)
        for use, names in by_use.items():
            shown = names if every else names[:limit]
            more = f" and {len(names) - len(shown):,} more" if len(names) > len(shown) else ""
            rows.append((use, ", ".join(shown) + more))
    show_table(["Use", "Columns"], rows, prose=True)


def column_notes(report: "ColumnReport") -> list[str]:
    from qtriage.schema.number_style import describe_marks

    cells = {
        "Missing": report.missing_cells,
        "Infinite": report.infinite_cells,
        "Text among numbers, taken as missing": report.bad_cells,
    }
    return [
        *describe_marks(report.marks),
        *(
            f"{what}: {counted(sum(counts.values()), 'cell')}, in {listed(counts)}."
            for what, counts in cells.items()
            if counts
        ),
        *(
            f"The column {name!r} alone predicts the label: it avoids {power:.0%} of wrong "
            "guesses. If that will not hold on new data, leave it out with --drop."
            for name, power in report.suspects.items()
        ),
    ]


def show_metrics(metrics: "Metrics", intervals: "Intervals | None" = None) -> None:
    macro, weighted = figure(metrics.macro_f1), figure(metrics.weighted_f1)
    if intervals:
        macro += f" (95% interval {_span(intervals.macro_f1)})"
        weighted += f" ({_span(intervals.weighted_f1)})"
    show(f"Macro F1 {macro}, weighted F1 {weighted}, on {counted(metrics.rows, 'row')}")
    show(
        f"Accuracy {figure(metrics.accuracy)}, ROC-AUC {figure(metrics.roc_auc)}, "
        f"PR-AUC {figure(metrics.pr_auc)}, log loss {figure(metrics.log_loss)}, "
        f"calibration error {figure(metrics.calibration_error)}"
    )
    header = ["Class", "Support", "Precision", "Recall", "F1", "ROC-AUC", "PR-AUC"]
    rows = [
        [
            name,
            f"{scores.support:,}",
            *map(figure, (scores.precision, scores.recall, scores.f1)),
            *map(figure, (scores.roc_auc, scores.pr_auc)),
            *([_span(intervals.recall[name])] if intervals else []),
        ]
        for name, scores in metrics.per_class.items()
    ]
    show_table([*header, "Recall, 95%"] if intervals else header, rows)
    _show_confusion(metrics.confusion)
    absent = {
        "Never trained on, so counted as missed": metrics.untrained_classes,
        "Not in these labels, so not in the means": metrics.absent_classes,
    }
    tell_notes(f"{what}: {listed(names)}." for what, names in absent.items() if names)


def figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def _span(interval: tuple[float, float]) -> str:
    return "-".join(map(figure, interval))


def _show_confusion(confusion: "Confusion") -> None:
    rows = list(zip(confusion.labels, confusion.counts, strict=True))
    if len(confusion.verdicts) <= _LARGEST_MATRIX:
        matrix = [[label, *(f"{count:,}" for count in counts)] for label, counts in rows]
        show_table(["True \\ predicted", *confusion.verdicts], matrix)
        return
    mistakes = [
        (count, label, verdict)
        for label, counts in rows
        for verdict, count in zip(confusion.verdicts, counts, strict=True)
        if count and verdict != label
    ]
    commonest = sorted(mistakes, reverse=True)[:_COMMONEST_MISTAKES]
    show_table(
        ["Commonest mistakes (--json has the matrix)", "Rows"],
        [(f"{label} taken for {verdict}", f"{count:,}") for count, label, verdict in commonest],
    )
