"""Files or a live stream to verdicts, batch by batch, as CSV or JSON Lines."""

import os
import stat
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

import polars as pl

from qtriage.data.origin import Origin
from qtriage.data.roles import find_id
from qtriage.decision.novelty import NOVELTY_DECIMALS
from qtriage.escaping import escaped_cells, escaped_json
from qtriage.models.model import Model
from qtriage.pipeline.scoring import Tally, Verdicts, batches_for, score, with_absent_fields
from qtriage.progress import RowsDone
from qtriage.readers import PROBLEM, Paths, ReadOptions, Table
from qtriage.readers.names import distinct_names, match_names
from qtriage.wording import listed

_DECIMALS = 6
_PROBLEMS_TOLD = 5
"""Of one batch. Each row's note has its own."""


@dataclass(frozen=True)
class Output:
    file: BinaryIO
    json_lines: bool = False
    explain: bool = False
    tell: Callable[[str], None] | None = None
    """For a stream, which may never reach its closing notes: told of each trouble at once."""
    novelty: bool = False


def predict(
    model: Model, paths: Paths, out: Output, reading: ReadOptions, progress: RowsDone | None = None
) -> Tally:
    """Write one line for each row, in order."""
    tally = Tally()
    carried: list[str] | None = None
    absent: list[str] = []
    for table in batches_for(model, paths, reading, progress):
        if out.tell:
            table, absent = _mended(table, model, out.tell, absent)
        first = carried is None
        if carried is None:
            carried = _carried_columns(table, model.origin, reading.id)
        verdicts = score(model, table, out.explain, out.novelty)
        tally.add(table, verdicts)
        lines = verdict_frame(table.cells, carried, verdicts, model.class_names.to_list())
        # Through text, so that a closed pipe or a full disk is Python's own error.
        text = escaped_json(lines.write_ndjson()) if out.json_lines else _as_csv(lines, first)
        out.file.write(text.encode())
        out.file.flush()
    return tally


def is_stream(paths: Sequence[Path]) -> bool:
    """Whether an input is a pipe, which may never end."""
    if Path("-") in paths and not stat.S_ISREG(_stdin_mode()):
        return True
    return any(path.exists() and not (path.is_file() or path.is_dir()) for path in paths)


def _stdin_mode() -> int:
    try:
        return os.fstat(sys.stdin.fileno()).st_mode
    except (OSError, AttributeError):  # A caller has put something else in its place.
        return 0


def _mended(
    table: Table, model: Model, tell: Callable[[str], None], told: list[str]
) -> tuple[Table, list[str]]:
    """Tell of a stream's bad lines, and make up the JSON fields that no line has had so far."""
    problems = table.cells.get_column(PROBLEM, default=pl.Series(dtype=pl.String)).drop_nulls()
    for problem in problems.head(_PROBLEMS_TOLD):
        tell(problem)
    if len(problems) > _PROBLEMS_TOLD:
        tell(f"{len(problems) - _PROBLEMS_TOLD:,} more lines could not be read.")
    if table.header:
        return table, told
    cells, absent = with_absent_fields(table.cells, model)
    if absent and absent != told:
        tell(f"No line has had {listed(absent)} so far: scored as missing.")
    return replace(table, cells=cells), absent


def verdict_frame(
    cells: pl.DataFrame, carried: Sequence[str], verdicts: Verdicts, classes: Sequence[str]
) -> pl.DataFrame:
    """The output's columns. A carried column that these cells lack is blank."""
    probabilities = (pl.Series(column, nan_to_null=True) for column in verdicts.probabilities.T)
    own = {
        "prediction": verdicts.predictions,
        "confidence": verdicts.confidence,
        **dict(zip((f"p_{name}" for name in classes), probabilities, strict=True)),
        "note": verdicts.notes,
    }
    if verdicts.novelty is not None:
        own["novelty"] = verdicts.novelty.round(NOVELTY_DECIMALS)
    if verdicts.explanations is not None:
        own["explanation"] = verdicts.explanations
    found = match_names(carried, cells.columns)
    blank = pl.Series(dtype=pl.String).extend_constant(None, cells.height)
    # A carried column that is named like one of ours is the one that gets renamed.
    names = distinct_names([*own, *carried])[len(own) :]
    copies = [cells[found[name]] if name in found else blank for name in carried]
    return pl.DataFrame(dict(zip(names, copies, strict=True)) | own)


def _carried_columns(table: Table, origin: Origin, asked_id: str | None) -> list[str]:
    remembered = match_names(origin.carried, table.cells.columns).values()
    wanted = [find_id(table, asked_id, origin.id), *table.carried, *remembered]
    return list(dict.fromkeys(filter(None, wanted)))


def _as_csv(lines: pl.DataFrame, header: bool) -> str:
    """Only probabilities are rounded: a carried time keeps every digit, and so does novelty."""
    own = lines.get_column_index("prediction")
    columns = [
        escaped_cells(column).cast(pl.String)
        if index < own or column.name == "novelty"
        else escaped_cells(column)
        for index, column in enumerate(lines.get_columns())
    ]
    names = distinct_names(escaped_cells(pl.Series(lines.columns)))
    frame = pl.DataFrame(dict(zip(names, columns, strict=True)))
    return frame.write_csv(include_header=header, float_precision=_DECIMALS)
