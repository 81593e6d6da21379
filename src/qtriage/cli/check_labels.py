from dataclasses import replace
from typing import Annotated

import typer

from qtriage.cli.options import (
    ColumnOptions,
    DataArgument,
    JobsOption,
    OutputOption,
    ReadingOptions,
)
from qtriage.cli.terminal import progress_bar, tell, tell_notes
from qtriage.wording import counted


def check_labels(
    data: DataArgument,
    reading: ReadingOptions,
    choice: ColumnOptions,
    output: OutputOption = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Fixes the folds.")] = 0,
    jobs: JobsOption = None,
) -> None:
    """List the rows whose label is probably wrong, the most doubtful first.

    Correct the column `label`, and give the file to `train` or `add` with `--labels`. Or keep the
    lines that should go, and give it to `forget --ids`.

    Example: `qtriage check-labels samples.csv -o doubts.csv`
    """
    from qtriage.analyst.doubts import doubt_labels
    from qtriage.cli.output import check_output, write_frames
    from qtriage.readers import read_table

    check_output(output, [*data, *reading.side_files])
    with progress_bar("Reading"):
        table = read_table(data, replace(reading, name_files=True))
    with progress_bar("Checking") as progress:
        found = doubt_labels(table, reading, choice, seed, jobs, progress)
    write_frames([found.frame], output)
    tell(f"Doubted {found.frame.height:,} of {counted(found.rows, 'label')}.")
    tell_notes(found.notes)
