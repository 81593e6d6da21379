from typing import Annotated

import typer

from qtriage.cli.options import (
    DataArgument,
    JobsOption,
    ModelArgument,
    OutputOption,
    ReadingOptions,
)
from qtriage.cli.terminal import progress_bar, tell, tell_notes
from qtriage.wording import counted


def suggest(
    model: ModelArgument,
    data: DataArgument,
    budget: Annotated[int, typer.Option(metavar="N", help="How many rows can be labelled.")],
    reading: ReadingOptions,
    output: OutputOption = None,
    jobs: JobsOption = None,
) -> None:
    """Choose the rows that are most worth labelling: unsure or new, and unlike each other.

    Fill in the column `label`, and give the file to `train` or `add` with `--labels`.

    Example: `qtriage suggest model march.csv --budget 50 -o answers.csv`
    """
    from qtriage.analyst.rows import for_naming
    from qtriage.analyst.suggestions import choose
    from qtriage.cli.output import check_output, write_frames
    from qtriage.models.file import model_file, read_model
    from qtriage.pipeline.scoring import batches_for

    trained, reading = read_model(model), for_naming(reading)
    check_output(output, [model_file(model), *data, *reading.side_files])
    with progress_bar("Scoring") as progress:
        found = choose(trained, batches_for(trained, data, reading, progress), budget, reading)
    write_frames([found.frame], output)
    tell(
        f"Suggested {found.frame.height:,} of {counted(found.rows, 'row')}. "
        f"They stand for {found.frame['stands_for'].sum():,}."
    )
    tell_notes(found.notes)
