from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from qtriage.cli.options import ColumnOptions, DataArgument, JsonOption, ReadingOptions, option
from qtriage.cli.specification import SpecificationOptions
from qtriage.cli.startup import start_engine
from qtriage.cli.tables import show_blocks
from qtriage.cli.terminal import progress_bar, show_json, tell_notes
from qtriage.readers import read_table

if TYPE_CHECKING:
    from qtriage.evaluation.validation import Validation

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
    from qtriage.analyst.validating import rows_to_split
    from qtriage.cli.output import check_output, write_frames
    from qtriage.evaluation.validate import Split, validate

    how = Split(split, folds, within_class, specification.learner.seed)
    check_output(scores, [*data, *reading.side_files])
    with progress_bar("Reading"):
        as_read = read_table(data, replace(reading, name_files=True))
        table, captures, names = rows_to_split(as_read, data, reading, choice)
    with progress_bar("Validating") as progress:
        start_engine()
        result = validate(table, specification, how, progress, captures, names if scores else None)
    if result.scores is not None:
        write_frames([result.scores], scores)
    if as_json:
        show_json(result.to_dict())
    else:
        show_validation(result)
    tell_notes(result.shown_notes())


def show_validation(result: "Validation") -> None:
    show_blocks(result.blocks())
