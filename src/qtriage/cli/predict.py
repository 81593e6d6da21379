import sys
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from qtriage.cli.options import (
    DataArgument,
    JobsOption,
    JsonLinesOption,
    ModelArgument,
    OutputOption,
    ReadingOptions,
)
from qtriage.cli.specification import AlertingOptions
from qtriage.cli.startup import without_scikit_learn
from qtriage.cli.terminal import progress_bar, tell, tell_notes
from qtriage.errors import SettingsError
from qtriage.wording import counted


@without_scikit_learn()
def predict(
    model: ModelArgument,
    data: DataArgument,
    reading: ReadingOptions,
    alerting: AlertingOptions,
    output: OutputOption = None,
    jsonl: JsonLinesOption = False,
    explain: Annotated[
        bool, typer.Option("--explain", help="Add the cells or calls that drove each verdict.")
    ] = False,
    novelty: Annotated[
        bool, typer.Option("--novelty", help="Add how unlike the training rows each is: 0 to 1.")
    ] = False,
    carry: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Copy this column to the output too. Repeatable."),
    ] = None,
    only_alerts: Annotated[
        bool, typer.Option("--only-alerts", help="Leave out the rows whose verdict is benign.")
    ] = False,
    schema: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Write JSON Lines for a SIEM: ecs or ocsf."),
    ] = None,
    jobs: JobsOption = None,
) -> None:
    """Write a verdict for each row, flow or report, as CSV or JSON Lines.

    Each line has the id, the carried columns, the prediction, its confidence, each class's
    probability and a note. Lines from a pipe are answered as they come, by the model as it is then.

    Example: `tail -n +1 -f conn.log | qtriage predict model -`
    """
    from qtriage.files import refuse_overwriting, writing
    from qtriage.models.file import model_file
    from qtriage.pipeline.lines import names_json_lines
    from qtriage.pipeline.predicting import Output, predict
    from qtriage.pipeline.watching import ModelFile
    from qtriage.readers.walk import is_stream

    if alerting.benign and not (only_alerts or schema):
        raise SettingsError(
            "--benign has no effect without --max-false-alarms, --only-alerts or --schema."
        )
    watched = ModelFile(model, tell, alerting.override)
    loaded = watched.current()
    reading = replace(reading, keep_bad_rows=True, carry=tuple(carry or ()))
    output, live = None if output == Path("-") else output, is_stream(data)
    if output:
        refuse_overwriting(output, [model_file(model), *data, *reading.side_files])
        jsonl |= names_json_lines(output)
    # A bar would tear the lines that share its terminal.
    silent = live or (not output and sys.stdout.isatty())
    with (
        writing(output, in_place=live) if output else nullcontext(sys.stdout.buffer) as file,
        nullcontext() if silent else progress_bar("Scoring") as progress,
    ):
        tell_now = (lambda note: tell_notes([note])) if live else None
        out = Output(
            file,
            json_lines=jsonl,
            explain=explain,
            tell=tell_now,
            novelty=novelty,
            only_alerts=only_alerts,
            benign=alerting.benign,
            schema=schema,
        )
        writer = predict(watched.current if live else lambda: loaded, data, out, reading, progress)
    if output:
        tell(f"Wrote {counted(writer.written, 'alert' if only_alerts else 'verdict')} to {output}")
    tell_notes(writer.notes())
