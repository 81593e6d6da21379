"""Batches of rows to a ranked queue, in bounded memory."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import BinaryIO

import numpy as np
import polars as pl

from qtriage.analyst.queue import groups
from qtriage.analyst.queue.layout import Layout
from qtriage.analyst.queue.spill import Spill
from qtriage.cores import map_in_threads, map_while_reading
from qtriage.errors import DataError, SettingsError
from qtriage.models.model import Model
from qtriage.pipeline.lines import as_csv, as_json_lines
from qtriage.pipeline.scoring import Tally, Verdicts, score
from qtriage.pipeline.threats import Threats
from qtriage.readers import ReadOptions, Table
from qtriage.readers.times import ISO, UTC
from qtriage.wording import counted

MOST_GROUPS = 100_000
"""Unless more are asked for."""
EXPLAINED = 1000
"""An explanation costs as much as scoring dozens of rows, and nobody reads further down."""
_LINES_AT_ONCE = 25_000


@dataclass(frozen=True)
class Queue:
    frame: pl.DataFrame
    unit: str
    """What is ranked: a conversation, a host, a group or a row."""
    groups: int
    """How many there are, also below those in the frame."""
    rows: int
    alerts: int
    """Of the rows."""
    meaning: str
    """Of the score."""
    benign: list[str]
    notes: list[str]
    warnings: list[str]
    """Those of the notes without which the frame would mislead."""

    def summary(self) -> str:
        shown = f"The first {self.frame.height:,} of " if self.frame.height < self.groups else ""
        source = "" if self.unit == "row" else f" from {counted(self.rows, 'row')}"
        return (
            f"{shown}{counted(self.groups, self.unit)}{source}, with "
            f"{counted(self.alerts, 'alert')}. The score is {self.meaning}."
        )

    def write(self, file: BinaryIO, json_lines: bool) -> None:
        """As CSV or JSON Lines, with ISO times."""
        # Without their zone, times are written in half the time.
        times = pl.col(UTC).dt.replace_time_zone(None).dt.to_string(ISO)
        parts = list(self.frame.with_columns(times).iter_slices(_LINES_AT_ONCE))

        def lines(at: int) -> bytes:
            return (as_json_lines(parts[at]) if json_lines else as_csv(parts[at], not at)).encode()

        file.writelines(map_in_threads(lines, range(len(parts))))
        file.flush()


def rank(
    model: Model,
    tables: Iterable[Table],
    by: str | None = None,
    top: int = MOST_GROUPS,
    benign: Sequence[str] = (),
    id: str | None = None,
) -> Queue:
    """By default flows are ranked as conversations, and other rows one by one."""
    if top < 1:
        raise SettingsError(f"--top is 1 or more, not {top}.")
    if len(model.classes) == 1:
        model.novelties()
    with ExitStack() as stack:
        scoring = _Scoring(model, Threats.of(model, benign), by, ReadOptions(id=id), Spill(stack))
        scored = stack.enter_context(closing(map_while_reading(scoring.lines, tables)))
        lines = (each for each in scored if each is not None)
        first = next(lines, None)
        if first is None or (layout := scoring.layout) is None:
            raise DataError(" ".join(["The data has no rows to rank.", *scoring.tally.notes()]))
        ranked, count = groups.leaders(_whole_groups(chain([first], lines), layout, stack), top)
        why = _reasons(model, ranked["row"], scoring.features)
    if "times" in ranked.columns:
        ranked = groups.with_timing(ranked)
    return Queue(
        frame=layout.output(ranked.with_columns(why=why)),
        unit=layout.unit,
        groups=count,
        rows=scoring.tally.rows,
        alerts=scoring.alerts,
        meaning=scoring.meaning(),
        benign=scoring.threats.benign,
        notes=[*scoring.notes(), *layout.notes],
        warnings=[*scoring.warnings(), *layout.notes],
    )


@dataclass
class _Scoring:
    model: Model
    threats: Threats
    by: str | None
    reading: ReadOptions
    features: Spill
    """Of each row that may come to need a reason."""
    layout: Layout | None = None
    tally: Tally = field(default_factory=Tally)
    alerts: int = 0
    unread: int = 0

    def lines(self, table: Table) -> pl.DataFrame | None:
        """This batch's part of the groups, if it has a readable row."""
        # Rows are gathered several times as quickly from one chunk.
        table = replace(table, cells=table.cells.rechunk())
        verdicts = score(self.model, table)
        scored = self._scored(verdicts, first_row=self.tally.rows + 1)
        self.tally.add(table, verdicts)
        self.alerts += int(scored["alert"].sum())
        self.unread += verdicts.predictions.null_count()
        if verdicts.predictions.has_nulls():
            readable = verdicts.predictions.is_not_null()
            table = replace(table, cells=table.cells.filter(readable))
            scored = scored.filter(readable)
        if not scored.height:
            return None
        self.layout = self.layout or Layout.of(table, self.model, self.by, self.reading)
        rows = scored.hstack(self.layout.evidence(table))
        if self.layout.keys:
            lines = groups.within_batch(rows, self.layout.keys)
            shown = lines["row"]
        else:
            lines = rows.with_columns(
                rows=pl.lit(1, pl.Int64), alerts=pl.col("alert").cast(pl.Int64)
            )
            shown = groups.leaders([lines], EXPLAINED)[0]["row"]
        chosen = verdicts.features[scored["row"].search_sorted(shown)]
        self.features.add(pl.DataFrame({"row": shown, "features": chosen.to_struct()}))
        return lines

    def _scored(self, verdicts: Verdicts, first_row: int) -> pl.DataFrame:
        return pl.DataFrame(
            {
                "row": np.arange(first_row, first_row + len(verdicts.predictions), dtype=np.int64),
                "verdict": verdicts.predictions,
                "score": self.threats.scores(verdicts),
                "alert": self.threats.alerts(verdicts),
            }
        )

    def meaning(self) -> str:
        if len(self.threats.classes) == 1:
            return "novelty: the share of training's rows that are less strange"
        if not self.threats.benign:
            return "the probability of the likeliest class"
        return f"the probability of not being {' or '.join(self.threats.benign)}"

    def notes(self) -> list[str]:
        notes = self.tally.notes()
        if not self.threats.benign:
            notes.append(f"{self.threats.unknown_benign()}. If one is, name it with --benign.")
        elif not self.alerts:
            notes.append("No alerts: every row's verdict is benign. These are the nearest to one.")
        return notes

    def warnings(self) -> list[str]:
        warnings = []
        if self.unread:
            warnings.append(f"{counted(self.unread, 'row')} could not be read, and are not ranked.")
        if not self.threats.benign:
            warnings.append(f"{self.threats.unknown_benign()}. If one is, pass it as `benign`.")
        return warnings


def _whole_groups(
    lines: Iterable[pl.DataFrame], layout: Layout, stack: ExitStack
) -> Iterable[pl.DataFrame]:
    if not layout.keys:
        return lines
    whole = map(groups.across_batches, _by_key(lines, stack))
    if layout.unit != "host":
        return whole
    return map(groups.merged_hosts, _by_key(map(groups.by_host, whole), stack))


def _by_key(frames: Iterable[pl.DataFrame], stack: ExitStack) -> Iterator[pl.DataFrame]:
    spill = Spill(stack, "key")
    for frame in frames:
        spill.add(frame)
    return spill.frames()


def _reasons(model: Model, rows: pl.Series, kept: Spill) -> pl.Series:
    wanted = pl.col("row").is_in(rows.head(EXPLAINED).implode())
    found = pl.concat(frame.filter(wanted) for frame in kept.frames())
    verdicts = Verdicts.of(model, found["features"].struct.unnest()).explained(model)
    assert verdicts.explanations is not None
    texts = verdicts.explanations.fill_null(verdicts.notes)
    return rows.replace_strict(found["row"], texts, default=None, return_dtype=pl.String)
