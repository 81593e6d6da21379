"""Files to a CSV of verdicts, batch by batch."""

from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import polars as pl

from qtriage.errors import SettingsError
from qtriage.files import replacing
from qtriage.models.model import Model
from qtriage.models.source import Source
from qtriage.readers import Paths, ReadOptions, Table
from qtriage.readers.names import distinct_names
from qtriage.schema.names import match_names
from qtriage.workflows.inert import inert_cells
from qtriage.workflows.labelled import find_id
from qtriage.workflows.scoring import RowsDone, Scorer, Verdicts

_DECIMALS = 6


def predict(
    model: Model,
    paths: Paths,
    out: BinaryIO,
    reading: ReadOptions,
    progress: RowsDone | None = None,
) -> Scorer:
    """Write one line for each row, in order. The scorer holds the count of rows and the notes."""
    scorer = Scorer(model)
    carried: list[str] | None = None
    for table in scorer.read(paths, reading, progress):
        first = carried is None
        if carried is None:
            carried = _carried_columns(table, model.source, reading.id)
        lines = verdict_frame(table.cells, carried, scorer.score(table.cells), scorer.classes)
        # Through text, so that a closed pipe or a full disk is Python's own error.
        out.write(_as_csv(lines, header=first).encode())
        out.flush()
    return scorer


def predict_to_file(
    model: Model,
    paths: Sequence[Path],
    out: Path,
    reading: ReadOptions,
    progress: RowsDone | None = None,
) -> Scorer:
    """As `predict`. The file appears whole or not at all, and is never one of the inputs."""
    side_files = reading.labels, reading.meta, reading.names, reading.label_map
    refuse_overwriting(out, [*paths, *(Path(path) for path in side_files if path)])
    if out.exists() and not out.is_file():
        with out.open("wb") as device:
            return predict(model, paths, device, reading, progress)
    out.parent.mkdir(parents=True, exist_ok=True)
    with replacing(out.resolve()) as file:
        return predict(model, paths, file, reading, progress)


def refuse_overwriting(out: Path, inputs: Sequence[Path]) -> None:
    """Refuse an output that is an input, under any name, or that replaces a file inside one."""
    if not out.is_file():
        return
    for path in inputs:
        if path.exists() and (out.samefile(path) or path.resolve() in out.resolve().parents):
            raise SettingsError(f"Writing to {out} would overwrite the input {path}.")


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
    found = match_names(carried, cells.columns)
    blank = pl.Series(dtype=pl.String).extend_constant(None, cells.height)
    # A carried column that is named like one of ours is the one that gets renamed.
    names = distinct_names([*own, *carried])[len(own) :]
    copies = [cells[found[name]] if name in found else blank for name in carried]
    return pl.DataFrame(dict(zip(names, copies, strict=True)) | own)


def _carried_columns(table: Table, source: Source, asked_id: str | None) -> list[str]:
    remembered = match_names(source.carried, table.cells.columns).values()
    wanted = [find_id(table, asked_id, source.id), *table.carried, *remembered]
    return list(dict.fromkeys(filter(None, wanted)))


def _as_csv(lines: pl.DataFrame, header: bool) -> str:
    """Only our own numbers are rounded: a carried time keeps every digit."""
    own = lines.get_column_index("prediction")
    columns = [
        inert_cells(column).cast(pl.String) if index < own else inert_cells(column)
        for index, column in enumerate(lines.get_columns())
    ]
    names = distinct_names(inert_cells(pl.Series(lines.columns)))
    frame = pl.DataFrame(dict(zip(names, columns, strict=True)))
    return frame.write_csv(include_header=header, float_precision=_DECIMALS)
