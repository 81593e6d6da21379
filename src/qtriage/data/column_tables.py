"""A table's classes and columns, as they are shown."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from qtriage.data.columns import ColumnReport
from qtriage.display import Grid
from qtriage.schema.number_style import describe_marks
from qtriage.wording import counted, listed

_FEATURES_SHOWN, _DROPPED_SHOWN = 12, 100


def class_table(counts: Mapping[str, int], conversations: Mapping[str, int] | None = None) -> Grid:
    total, header = sum(counts.values()), ["Class", "Rows", "Share"]
    rows = [[name, count, f"{count / total:.2%}"] for name, count in counts.items()]
    if conversations:
        header.append("Conversations")
        rows = [[*row, conversations[name]] for name, row in zip(counts, rows, strict=True)]
    return Grid("classes", header, rows)


def column_tables(
    kinds: Mapping[str, str], dropped: Mapping[str, str], every: bool = False
) -> Iterator[Grid]:
    """What became of each column. Unless `every`, a long list of names is shown cut short."""
    features = {name: f"learnt as {kind}" for name, kind in kinds.items()}
    others = {name: f"left out: {reason}" for name, reason in dropped.items()}
    rows = []
    for uses, limit in (features, _FEATURES_SHOWN), (others, _DROPPED_SHOWN):
        by_use = defaultdict(list)
        for name, use in uses.items():
            by_use[use].append(name)
        for use, names in by_use.items():
            shown = names if every else names[:limit]
            more = f" and {len(names) - len(shown):,} more" if len(names) > len(shown) else ""
            rows.append((use, ", ".join(shown) + more))
    yield Grid(None, ["Use", "Columns"], rows, prose=True)
    yield Grid("columns", ["Column", "Use"], list((features | others).items()), shown=False)


def column_notes(report: ColumnReport) -> list[str]:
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
