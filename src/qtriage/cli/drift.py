from dataclasses import replace

import typer

from qtriage.cli.options import DataArgument, JobsOption, JsonOption, ModelArgument, ReadingOptions
from qtriage.cli.tables import show_blocks
from qtriage.cli.terminal import progress_bar, show_json, tell_notes

_DRIFTED = 6


def drift(
    model: ModelArgument,
    data: DataArgument,
    reading: ReadingOptions,
    as_json: JsonOption = False,
    jobs: JobsOption = None,
) -> None:
    """Tell whether data has moved from the training rows, and how. It needs no labels.

    The exit code is 6 if a column, the verdicts or novelty have shifted far and beyond chance.

    Example: `qtriage drift model this-week.csv`
    """
    from qtriage.analyst.drifting import DriftSummary, drift_of
    from qtriage.models.file import read_model
    from qtriage.pipeline.scoring import batches_for

    trained, reading = read_model(model), replace(reading, keep_bad_rows=True)
    with progress_bar("Reading") as progress:
        found, rows = drift_of(trained, batches_for(trained, data, reading, progress))
    if as_json:
        show_json({"rows": rows}, found)
    else:
        show_blocks(DriftSummary(found, rows).blocks())
    tell_notes(found.notes)
    if found.drifted:
        raise typer.Exit(_DRIFTED)
