"""Files or a live stream to verdicts, batch by batch, as CSV, JSON Lines or a SIEM's documents."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import BinaryIO

import polars as pl

from qtriage.cores import map_while_reading
from qtriage.decision.novelty import NOVELTY_DECIMALS
from qtriage.errors import SettingsError
from qtriage.pipeline import siem
from qtriage.pipeline.carrying import carried_cells, carried_columns, id_column
from qtriage.pipeline.lines import as_csv, as_json_lines
from qtriage.pipeline.scoring import Tally, Verdicts, batches_for, score
from qtriage.pipeline.siem.findings import Context, findings
from qtriage.pipeline.threats import Threats
from qtriage.pipeline.watching import Loaded
from qtriage.progress import RowsDone
from qtriage.readers import Paths, ReadOptions, Table
from qtriage.readers.names import distinct_names, match_names
from qtriage.readers.walk import as_paths, is_stream
from qtriage.wording import counted, listed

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
    only_alerts: bool = False
    benign: Sequence[str] = ()
    schema: str | None = None

    def __post_init__(self) -> None:
        if self.schema not in (None, *siem.SCHEMAS):
            raise SettingsError(f"--schema is {' or '.join(siem.SCHEMAS)}, not {self.schema!r}.")


def predict(
    current: Callable[[], Loaded],
    paths: Paths,
    out: Output,
    reading: ReadOptions,
    progress: RowsDone | None = None,
) -> "Writer":
    """Write one line for each row, in order. Each batch is scored by the model of that moment."""
    writer = Writer(out, reading, current())

    def lines(table: Table) -> str:
        writer.follow(current())
        return writer.lines(table)

    # A stream's next batch may be long in coming, and this one must not wait for it.
    each = map if is_stream(as_paths(paths)) else map_while_reading
    for text in each(lines, batches_for(writer.loaded.model, paths, reading, progress)):
        # Here, where Ctrl-C can end a wait for a full pipe. Through text, so that a closed pipe or
        # a full disk is Python's own error.
        out.file.write(text.encode())
        out.file.flush()
    return writer


class Writer:
    """What holds from one batch to the next: the columns, and the counts."""

    def __init__(self, out: Output, reading: ReadOptions, loaded: Loaded) -> None:
        self.tally, self.written = Tally(), 0
        self._out, self._reading = out, reading
        self._carried: list[str] | None = None
        self._id: str | None = None
        self._header: list[str] = []
        self._never_seen = set(reading.carry)
        self._told: list[str] = []
        self.loaded, self._threats = loaded, Threats.of(loaded.model, out.benign)
        if out.only_alerts and not self._threats.benign:
            raise SettingsError(f"{self._threats.unknown_benign()}. Name it with --benign.")

    def follow(self, loaded: Loaded) -> None:
        if loaded is self.loaded:
            return
        # The benign class itself may have been forgotten, and every row is then an alert.
        classes, before = loaded.model.class_names.to_list(), self._threats.classes
        named = (
            [name for name in self._threats.benign if name in classes] if self._out.benign else []
        )
        self.loaded, self._threats = loaded, Threats.of(loaded.model, named)
        new = [name for name in classes if name not in before]
        if new and self._header and self._out.tell:
            self._out.tell(f"The CSV header has no column for the probability of {listed(new)}.")

    def lines(self, table: Table) -> str:
        out, model, first_row = self._out, self.loaded.model, self.tally.rows + 1
        if self._carried is None:
            self._carried = carried_columns(table, model, self._reading, is_live=bool(out.tell))
            self._id = id_column(table, model, self._reading, is_live=bool(out.tell))
        self._never_seen.difference_update(match_names(self._never_seen, table.cells.columns))
        verdicts = score(model, table, novelty=out.novelty)
        self.tally.add(table, verdicts)
        if out.tell:
            self._tell_troubles(table, out.tell)
        kept = pl.repeat(True, table.cells.height, eager=True)
        if out.only_alerts:
            kept = self._threats.alerts(verdicts)
        if out.explain:
            verdicts = verdicts.explained(model, kept)
        self.written += int(kept.sum())
        if out.schema:
            context = Context(self._threats, self.loaded.sha256, self._id, self._carried, first_row)
            return siem.documents(out.schema, findings(table, verdicts, kept, context))
        frame = verdict_frame(table.cells, self._carried, verdicts, self._threats.classes)
        if out.only_alerts:
            if self._id is None:  # A line's place no longer tells its row.
                name = distinct_names([*frame.columns, "row"])[-1]
                frame = frame.with_row_index(name, first_row)
            frame = frame.filter(kept)
        return as_json_lines(frame) if out.json_lines else self._as_csv(frame)

    def notes(self) -> list[str]:
        notes = self.tally.notes()
        if self._never_seen:
            notes.append(f"No row has {listed(sorted(self._never_seen))} to carry.")
        if self._out.only_alerts and not self.written:
            notes.append(
                f"No alerts among {counted(self.tally.rows, 'row')}. `qtriage queue` ranks those "
                "that come nearest."
            )
        if self._out.schema and not self._threats.benign:
            notes.append(f"{self._threats.unknown_benign()}, so every row is an alert.")
        return notes

    def _tell_troubles(self, table: Table, tell: Callable[[str], None]) -> None:
        problems = table.problems.drop_nulls()
        for problem in problems.head(_PROBLEMS_TOLD):
            tell(problem)
        if len(problems) > _PROBLEMS_TOLD:
            tell(f"{len(problems) - _PROBLEMS_TOLD:,} more lines could not be read.")
        if self.tally.absent and self.tally.absent != self._told:
            tell(f"No line has had {listed(self.tally.absent)} so far: scored as missing.")
        self._told = self.tally.absent

    def _as_csv(self, frame: pl.DataFrame) -> str:
        """Only probabilities are rounded: a carried time keeps every digit, and so does novelty."""
        own = frame.get_column_index("prediction")
        frame = frame.with_columns(
            column.cast(pl.String)
            for index, column in enumerate(frame)
            if column.dtype.is_float() and (index < own or column.name == "novelty")
        )
        is_first, self._header = not self._header, self._header or frame.columns
        if frame.columns != self._header:  # The model has changed, and the header cannot.
            copies = carried_cells(frame, self._header)
            frame = pl.DataFrame(dict(zip(self._header, copies, strict=True)))
        return as_csv(frame, is_first, _DECIMALS)


def verdict_frame(
    cells: pl.DataFrame, carried: Sequence[str], verdicts: Verdicts, classes: Sequence[str]
) -> pl.DataFrame:
    probabilities = (pl.Series(column, nan_to_null=True) for column in verdicts.probabilities.T)
    own = {
        "prediction": verdicts.predictions,
        "confidence": verdicts.confidence,
        **dict(zip((f"p_{name}" for name in classes), probabilities, strict=True)),
        "note": verdicts.notes,
    }
    if verdicts.best_guesses is not None:
        own["best_guess"] = verdicts.best_guesses
    if verdicts.novelty is not None:
        own["novelty"] = verdicts.novelty.round(NOVELTY_DECIMALS)
    if verdicts.explanations is not None:
        own["explanation"] = verdicts.explanations
    # A carried column that is named like one of ours is the one that gets renamed.
    names = distinct_names([*own, *carried])[len(own) :]
    return pl.DataFrame(dict(zip(names, carried_cells(cells, carried), strict=True)) | own)
