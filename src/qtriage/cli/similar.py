from pathlib import Path
from typing import Annotated

import typer

from qtriage.cli.options import (
    DataArgument,
    JobsOption,
    ModelArgument,
    OutputOption,
    ReadingOptions,
)
from qtriage.cli.terminal import tell_notes
from qtriage.errors import SettingsError


def similar(
    model: ModelArgument,
    data: DataArgument,
    reading: ReadingOptions,
    within: Annotated[
        list[Path] | None,
        typer.Option("--in", metavar="DATA", help="The training rows. Repeatable."),
    ] = None,
    top: Annotated[int, typer.Option(metavar="N", help="Neighbours for each row.")] = 5,
    output: OutputOption = None,
    jobs: JobsOption = None,
) -> None:
    """List each row's nearest training rows, with their ids, labels and distances.

    A model holds no row. They come from the store of a sharded model, or from `--in`.

    Example: `qtriage similar model unknown.csv --in train.csv`
    """
    from qtriage.analyst.neighbours import neighbours, rows_to_match, source_of
    from qtriage.cli.output import check_output, write_frames
    from qtriage.forgetting.store import Store
    from qtriage.models.file import model_file, read_model
    from qtriage.readers.walk import is_stream

    if is_stream(within or []):
        raise SettingsError("--in may be read several times, so it cannot be a pipe.")
    trained = read_model(model)
    check_output(output, [model_file(model), *data, *(within or []), *reading.side_files])
    source = source_of(trained, Store.at(model), within or None, reading)
    batches = rows_to_match(trained, data, reading)
    write_frames(neighbours(trained, batches, source, top), output)
    tell_notes(batches.notes())
