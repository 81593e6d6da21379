"""What the readers make of any input, written as one table for use elsewhere."""

from collections.abc import Sequence
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import IO

import polars as pl

from qtriage.errors import DataError, SettingsError
from qtriage.escaping import escaped_cells
from qtriage.files import refuse_overwriting, writing
from qtriage.progress import RowsDone, reported
from qtriage.readers import ReadOptions, Table, concatenate, read_batches
from qtriage.readers.names import distinct_names, is_label_column, match_names
from qtriage.schema.cells import parse_numbers
from qtriage.schema.number_style import describe_marks, settle_marks, with_plain_numbers

SUFFIXES = (".csv", ".parquet", ".jsonl")


def extract(paths: Sequence[Path], reading: ReadOptions, progress: RowsDone | None = None) -> Table:
    """One row for each row or sample. An unreadable sample keeps its row, with the cause."""
    table = concatenate(reported(read_batches(paths, reading), progress))
    unread = problems(table)
    if len(unread) == table.cells.height:
        raise DataError(f"Nothing could be read. {unread[0]}" if unread else "There are no rows.")
    names = [table.target, table.id, reading.target, reading.id, reading.on, *table.label_columns]
    as_written = [
        *match_names(filter(None, names), table.cells.columns).values(),
        *filter(is_label_column, table.cells.columns),
    ]
    marks = settle_marks(table.cells, table.separator, skip=as_written)
    notes = *table.notes, *describe_marks(marks)
    return replace(table, cells=with_plain_numbers(table.cells, marks), notes=notes)


def extract_to_file(
    paths: Sequence[Path], out: Path, reading: ReadOptions, progress: RowsDone | None = None
) -> Table:
    """As `extract`. The file appears whole or not at all, and is never one of the inputs."""
    suffix = out.suffix.lower()
    if suffix not in SUFFIXES:
        raise SettingsError(f"The output's name must end in {' or '.join(SUFFIXES)}.")
    refuse_overwriting(out, [*paths, *reading.side_files])
    table = extract(paths, reading, progress)
    with writing(out) as file:
        if suffix == ".csv":
            write_csv(table, file)
        elif suffix == ".jsonl":
            for part in _typed(table).iter_slices():
                file.write(part.write_ndjson().encode())
        else:
            # Through memory, so that a full disk is Python's own error.
            _typed(table).write_parquet(packed := BytesIO())
            file.write(packed.getbuffer())
    return table


def problems(table: Table) -> list[str]:
    return table.problems.drop_nulls().to_list()


def write_csv(table: Table, out: IO[bytes]) -> None:
    """Calls are joined by spaces, and no cell can act in a spreadsheet."""
    columns = [
        escaped_cells(column.list.join(" ") if column.dtype == pl.List(pl.String) else column)
        for column in table.cells
    ]
    names = distinct_names(escaped_cells(pl.Series(table.cells.columns, dtype=pl.String)))
    for at, part in enumerate(pl.DataFrame(dict(zip(names, columns, strict=True))).iter_slices()):
        out.write(part.write_csv(include_header=not at).encode())


def _typed(table: Table) -> pl.DataFrame:
    """Numbers where the format says so and no cell would be lost; all else as it was read."""
    texts = [
        table.cells[name]
        for name, kind in table.kinds.items()
        if kind == "number" and table.cells[name].dtype == pl.String
    ]
    return table.cells.with_columns(
        n for n, bad_cells in map(parse_numbers, texts) if not bad_cells
    )
