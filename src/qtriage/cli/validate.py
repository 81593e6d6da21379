from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import polars as pl

from qtriage.cli.options import ColumnOptions, DataArgument, JsonOption, ReadingOptions, option
from qtriage.cli.specification import SpecificationOptions
from qtriage.cli.startup import start_engine
from qtriage.cli.tables import column_notes, figure, show_columns, show_metrics
from qtriage.cli.terminal import progress_bar, show, show_json, show_table, tell_notes
from qtriage.readers.names import distinct_names
from qtriage.wording import counted

if TYPE_CHECKING:
    import numpy as np

    from qtriage.evaluation.validate import FoldReport, Validation

_SPLIT = "Splitting"


def validate(
    data: DataArgument,
    reading: ReadingOptions,
    choice: ColumnOptions,
    specification: SpecificationOptions,
    split: Annotated[
        str,
        option(
            _SPLIT,
            "HOW",
            "stratified, duplicates, conversations, captures, group:COLUMN or time:COLUMN. "
            "auto holds out the captures or conversations of flows, and else is stratified.",
        ),
    ] = "auto",
    folds: Annotated[
        int | None, option(_SPLIT, "N", "Cross-validate, in place of holding out a fifth.")
    ] = None,
    within_class: Annotated[
        bool, option(_SPLIT, None, "Cut each class at its own time.", "--within-class")
    ] = False,
    scores: Annotated[
        Path | None, option(_SPLIT, "FILE", "Write each tested row's out-of-fold probabilities.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Estimate how well `train` would do, by splitting labelled data.

    It reports confidence intervals, the share of test rows that repeat a training row, and the
    score on the others alone. No model is saved.

    Example: `qtriage validate flows.csv --split time:ts --folds 3`
    """
    from qtriage.cli.output import check_output, write_frames
    from qtriage.evaluation.captures import read_captures
    from qtriage.evaluation.validate import Split, validate

    how = Split(split, folds, within_class, specification.learner.seed)
    check_output(scores, [*data, *reading.side_files])
    with progress_bar("Reading"):
        table, captures, numbers = read_captures(data, reading, choice)

    def write_scores(tested: "np.ndarray", lines: pl.DataFrame) -> None:
        names = pl.Series("row", numbers) if table.ids is None else table.ids
        name = distinct_names([*lines.columns, names.name])[-1]
        write_frames([lines.insert_column(0, names.gather(tested).alias(name))], scores)

    with progress_bar("Validating") as progress:
        start_engine()
        result = validate(
            table, specification, how, progress, captures, write_scores if scores else None
        )
    if as_json:
        rest = msgspec.structs.asdict(result)
        show_json(rest.pop("metrics"), rest)
    else:
        show_validation(result)
    tell_notes([*result.notes, *column_notes(result.columns)])


def show_validation(result: "Validation") -> None:
    folds = result.folds
    show(f"Split: {result.split}, " + (f"{len(folds)} folds" if folds[1:] else "one holdout"))
    if result.conversations:
        show_table(
            ["Class", "Conversations"], [(n, f"{c:,}") for n, c in result.conversations.items()]
        )
    show_columns(result.columns)
    for number, fold in enumerate(folds, 1):
        if fold.cuts:
            _show_cut(f"Fold {number}" if folds[1:] else "Class", fold)
    show()
    show_metrics(result.metrics, result.intervals)
    show()
    if folds[0].captures:
        for fold in folds:
            show(f"Macro F1 {figure(fold.macro_f1)} with {', '.join(fold.captures)} held out")
    elif folds[1:]:
        show(f"Macro F1 by fold: {', '.join(figure(fold.macro_f1) for fold in folds)}")
    show(f"{result.duplicate_share:.1%} of test rows have an identical training row.")
    if result.unseen and result.duplicate_share:
        unseen = result.unseen
        show(
            f"On the {counted(unseen.rows, 'unseen row')} alone: macro F1 "
            f"{figure(unseen.macro_f1)}, weighted F1 {figure(unseen.weighted_f1)}"
        )


def _show_cut(title: str, fold: "FoldReport") -> None:
    rows = [
        (
            name,
            f"{fold.train.get(name, 0):,}",
            f"{fold.test.get(name, 0):,}",
            fold.cuts.get(name, fold.cuts.get("all", "-")),
        )
        for name in fold.train | fold.test
    ]
    show_table([title, "Train", "Test", "Tested from"], rows)
