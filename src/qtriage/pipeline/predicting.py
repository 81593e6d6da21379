"""Files or a live stream to verdicts, batch by batch, as CSV or JSON Lines."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import BinaryIO

import polars as pl

from qtriage.data.keys import has_optional_keys
from qtriage.data.origin import Origin
from qtriage.data.roles import find_id
from qtriage.decision.novelty import NOVELTY_DECIMALS
from qtriage.models.model import Model
from qtriage.pipeline.lines import as_csv, as_json_lines
from qtriage.pipeline.scoring import Tally, Verdicts, batches_for, score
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
    told: list[str] = []
    for table in batches_for(model, paths, reading, progress):
        first = carried is None
        if carried is None:
            carried = carried_columns(table, model.origin, reading.id, is_live=bool(out.tell))
        verdicts = score(model, table, out.explain, out.novelty)
        tally.add(table, verdicts)
        if out.tell:
            _tell_problems(table, out.tell)
            if tally.absent and tally.absent != told:
                out.tell(f"No line has had {listed(tally.absent)} so far: scored as missing.")
            told = tally.absent
        lines = verdict_frame(table.cells, carried, verdicts, model.class_names.to_list())
        # Through text, so that a closed pipe or a full disk is Python's own error.
        text = as_json_lines(lines) if out.json_lines else _as_csv(lines, first)
        out.file.write(text.encode())
        out.file.flush()
    return tally


def _tell_problems(table: Table, tell: Callable[[str], None]) -> None:
    problems = table.cells.get_column(PROBLEM, default=pl.Series(dtype=pl.String)).drop_nulls()
    for problem in problems.head(_PROBLEMS_TOLD):
        tell(problem)
    if len(problems) > _PROBLEMS_TOLD:
        tell(f"{len(problems) - _PROBLEMS_TOLD:,} more lines could not be read.")


def verdict_frame(
    cells: pl.DataFrame, carried: Sequence[str], verdicts: Verdicts, classes: Sequence[str]
) -> pl.DataFrame:
    """The output's columns."""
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
    # A carried column that is named like one of ours is the one that gets renamed.
    names = distinct_names([*own, *carried])[len(own) :]
    return pl.DataFrame(dict(zip(names, carried_cells(cells, carried), strict=True)) | own)


def carried_columns(
    table: Table, origin: Origin, asked_id: str | None, is_live: bool = False
) -> list[str]:
    if is_live and has_optional_keys(table):  # Later lines may have what the first ones lack.
        id_column = asked_id or origin.id or find_id(table, None)
        wanted = [id_column, *table.carried, *origin.carried]
    else:
        remembered = match_names(origin.carried, table.cells.columns).values()
        wanted = [find_id(table, asked_id, origin.id), *table.carried, *remembered]
    return list(dict.fromkeys(filter(None, wanted)))


def carried_cells(cells: pl.DataFrame, carried: Sequence[str]) -> list[pl.Series]:
    """A column that these cells lack is blank."""
    found = match_names(carried, cells.columns)
    blank = pl.Series(dtype=pl.String).extend_constant(None, cells.height)
    return [cells[found[name]] if name in found else blank for name in carried]


def _as_csv(lines: pl.DataFrame, header: bool) -> str:
    """Only probabilities are rounded: a carried time keeps every digit, and so does novelty."""
    own = lines.get_column_index("prediction")
    exact = [
        column.cast(pl.String)
        for index, column in enumerate(lines)
        if column.dtype.is_float() and (index < own or column.name == "novelty")
    ]
    return as_csv(lines.with_columns(exact), header, _DECIMALS)
