from pathlib import Path
from typing import Annotated

import typer

from qtriage.cli.options import ColumnOptions, DataArgument, JsonOption, ReadingOptions, option
from qtriage.cli.specification import SpecificationOptions
from qtriage.cli.tables import show_blocks
from qtriage.cli.terminal import progress_bar, show_json, tell, tell_notes
from qtriage.data.roles import read_training_table

_SEARCH = "Search"


def tune(
    data: DataArgument,
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="FOLDER", help="For the trials and the result."),
    ],
    reading: ReadingOptions,
    choice: ColumnOptions,
    specification: SpecificationOptions,
    trials: Annotated[
        int | None, option(_SEARCH, "N", "Trials in all. Without a budget, 50.")
    ] = None,
    minutes: Annotated[float | None, option(_SEARCH, "N", "Time in all.")] = None,
    space: Annotated[
        str, option(_SEARCH, "NAME", "default, or fusion-paper for that paper's Table 1.")
    ] = "default",
    as_json: JsonOption = False,
) -> None:
    """Search for better settings, on a fifth of the training data.

    Give it no test rows. Run it again to resume, or with a larger budget to go on. A setting given
    by `--set` stays fixed.

    Example: `qtriage tune flows.csv -o tuned --minutes 10`, then
    `qtriage train flows.csv --settings tuned -o model`
    """
    from qtriage.tuning.search import SearchLimits, search
    from qtriage.tuning.summary import search_blocks

    limits = SearchLimits(trials, minutes and 60 * minutes)
    with progress_bar("Reading"):
        table = read_training_table(data, reading, choice)
    with progress_bar("Tuning") as progress:
        result = search(specification, table, space, limits, output, progress)
    if as_json:
        show_json(result)
    else:
        show_blocks(search_blocks(result))
    tell_notes(table.notes)
    tell(f"Train with --settings {output}")
