import sys
from pathlib import Path
from typing import Annotated

import typer

from qtriage.cli.options import DataArgument, JobsOption, ReadingOptions
from qtriage.cli.terminal import progress_bar, tell, tell_notes
from qtriage.wording import counted


def extract(
    data: DataArgument,
    reading: ReadingOptions,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="A .csv, .parquet or .jsonl file, in place of CSV on standard output.",
        ),
    ] = None,
    jobs: JobsOption = None,
) -> None:
    """Write reports, executables, logs or tables as one table, for use elsewhere.

    Example: `qtriage extract reports/ -o behaviour.parquet`
    """
    from qtriage.data.extract import extract, extract_to_file, problems, write_csv

    to_file = output is not None and output != Path("-")
    with progress_bar("Reading") as progress:
        if output and to_file:
            table = extract_to_file(data, output, reading, progress)
        else:
            table = extract(data, reading, progress)
    tell_notes([*table.notes, *problems(table)])
    if to_file:
        tell(f"Wrote {counted(table.cells.height, 'row')} to {output}")
    else:
        write_csv(table, sys.stdout.buffer)
