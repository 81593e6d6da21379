"""Lines of results, to standard output or to the file of `-o`."""

import sys
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from pathlib import Path

import polars as pl

from qtriage.files import refuse_overwriting, writing
from qtriage.pipeline.lines import as_csv, as_json_lines, names_json_lines


def check_output(output: Path | None, inputs: Sequence[Path]) -> None:
    if output:
        refuse_overwriting(output, inputs)


def write_frames(frames: Iterable[pl.DataFrame], output: Path | None) -> None:
    """As CSV, or as JSON Lines if the file is so named."""
    path = None if output == Path("-") else output
    is_json = path is not None and names_json_lines(path)
    with writing(path) if path else nullcontext(sys.stdout.buffer) as file:
        for number, frame in enumerate(frames):
            file.write((as_json_lines(frame) if is_json else as_csv(frame, number == 0)).encode())
        file.flush()
