import sys
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from qtriage.cli.options import DataArgument, ModelArgument, ReadingOptions
from qtriage.cli.terminal import progress_bar, tell, tell_notes
from qtriage.workflows.wording import counted


def predict(
    model: ModelArgument,
    data: DataArgument,
    reading: ReadingOptions,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="In place of standard output."),
    ] = None,
) -> None:
    """Write a verdict for each row, flow or report, as CSV.

    Each line has the id, the carried columns, the prediction, its confidence, each class's
    probability and a note.

    Example: `qtriage predict model conn.log -o verdicts.csv`
    """
    from qtriage.models.file import MODEL_FILE, read_model
    from qtriage.workflows.predict import predict, predict_to_file, refuse_overwriting

    trained, reading = read_model(model), replace(reading, keep_bad_rows=True)
    if output is None or output == Path("-"):
        # A bar would tear the lines that share its terminal.
        with nullcontext() if sys.stdout.isatty() else progress_bar("Scoring") as progress:
            scorer = predict(trained, data, sys.stdout.buffer, reading, progress)
    else:
        refuse_overwriting(output, [model if model.is_file() else model / MODEL_FILE])
        with progress_bar("Scoring") as progress:
            scorer = predict_to_file(trained, data, output, reading, progress)
        tell(f"Wrote {counted(scorer.rows, 'verdict')} to {output}")
    tell_notes(scorer.notes())
