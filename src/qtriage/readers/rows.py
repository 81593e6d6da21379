"""Delimited lines to text cells, with each line that does not fit named."""

import csv
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from qtriage.readers import limits
from qtriage.readers.table import PROBLEM

QUOTED_LINES = 1000
"""A quote that is still open after this many lines is taken for a mistake."""


@dataclass
class RowParser:
    """Parses the blocks of one file in turn, keeping count of its lines."""

    name: str
    columns: Sequence[str]
    separator: str
    quote: str | None = '"'
    ragged: bool = False
    """Whether a row may stop early."""
    unset: Sequence[str] = ()
    flags: frozenset[str] = frozenset()
    """Columns that a published set is known to fill with 0 and 1."""
    live: bool = False
    """Whether lines are waited for. An open quote then holds them back for one block at most."""
    line: int = 0
    """The number of lines before the next block."""
    _open_quote: bytes = b""

    @cached_property
    def _schema(self) -> pl.Schema:
        """Numbered, because Polars takes some names for patterns."""
        return pl.Schema(
            {
                str(at): pl.UInt8 if name in self.flags else pl.String
                for at, name in enumerate(self.columns)
            }
        )

    def finish(self) -> Iterator[pl.DataFrame]:
        """The lines that an open quote has held back."""
        if self._open_quote:
            held, self._open_quote = self._open_quote, b""
            yield self._parse_line_by_line(held, final=True)

    def parse(self, block: bytes) -> pl.DataFrame:
        overdue = self.live and bool(self._open_quote)
        block, self._open_quote = self._open_quote + block, b""
        frame = self._parse_regular(block)
        return self._parse_line_by_line(block, overdue=overdue) if frame is None else frame

    def _parse_regular(self, block: bytes) -> pl.DataFrame | None:
        """Polars' reading, if the block has one whole row a line."""
        quoted = self.quote is not None and self.quote.encode() in block
        if quoted and f"{self.separator} {self.quote}".encode() in block:
            return None
        try:
            frame = pl.read_csv(
                block,
                has_header=False,
                schema=self._schema,
                separator=self.separator,
                quote_char=self.quote if quoted else None,
                null_values=[*self.unset, ""] if self.unset or quoted else None,
                missing_columns="insert" if self.ragged else "raise",
            )
        except (pl.exceptions.PolarsError, OSError):  # It takes a first "x^" for a zlib stream.
            return None
        frame.columns = list(self.columns)
        lines = frame.height
        if quoted and lines != count_byte(block, "\n") + (not block.endswith(b"\n")):
            return None
        if frame.to_series(-1).has_nulls():
            frame = _without_empty_rows(frame)
            if not self.ragged and not self._rows_are_whole(block, quoted, frame.height, lines):
                return None
        self.line += lines
        return frame

    def _rows_are_whole(self, block: bytes, quoted: bool, rows: int, lines: int) -> bool:
        """Polars pads a short row in silence. None is too long, so the separators' sum tells."""
        if quoted and self.quote:
            block = b"".join(block.split(self.quote.encode())[::2])
        empty = lines - rows
        blank = block.split(b"\n")[:lines].count(b"") if empty else 0
        return count_byte(block, self.separator) == (lines - blank) * (len(self.columns) - 1)

    def _parse_line_by_line(
        self, block: bytes, *, final: bool = False, overdue: bool = False
    ) -> pl.DataFrame:
        lines = io.StringIO(block.decode(), newline="\n").readlines()
        width, rows, problems, at = len(self.columns), [], [], 0
        reader, reader_start = self._reader(lines, 0), 0
        while at < len(lines):
            try:
                row = next(reader)
                problem, taken = self._misfit(row), reader_start + reader.line_num - at
            except csv.Error:
                reached_end = reader_start + reader.line_num == len(lines)
                is_open = reached_end and lines[at].count(self.quote or "") % 2
                may_close = not final and not (overdue and at == 0)
                if is_open and may_close and len(lines) - at < QUOTED_LINES:
                    self._open_quote = "".join(lines[at:]).encode()
                    break
                row, problem, taken = [], "a quote is out of place or never closed", 1
                reader, reader_start = self._reader(lines, at + 1), at + 1
            if problem or "".join(row).strip():
                rows.append([""] * width if problem else (row + [""] * width)[:width])
                problems.append(problem and f"{self.name}, line {self.line + at + 1}: {problem}")
            at += taken
        self.line += at
        frame = pl.DataFrame(rows, schema=dict.fromkeys(self._schema, pl.String), orient="row")
        frame = frame.select(pl.when(~pl.all().is_in(["", *self.unset])).then(pl.all()))
        frame.columns = list(self.columns)
        return with_problems(frame, problems)

    def _reader(self, lines: list[str], start: int) -> Any:
        csv.field_size_limit(limits.LINE_BYTES)
        return csv.reader(
            map(lines.__getitem__, range(start, len(lines))),
            delimiter=self.separator,
            quotechar=self.quote,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            skipinitialspace=self.quote is not None,
            strict=True,
        )

    def _misfit(self, row: list[str]) -> str | None:
        width = len(self.columns)
        too_short = len(row) < width and not self.ragged and "".join(row).strip()
        if too_short or "".join(row[width:]).strip():
            return misfit(len(row), width)
        return None


def misfit(cells: int, width: int) -> str:
    return f"has {'1 cell' if cells == 1 else f'{cells} cells'} where the header has {width}"


def count_byte(block: bytes, character: str) -> int:
    """Several times faster than `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(character)))


def with_problems(frame: pl.DataFrame, problems: Sequence[str | None]) -> pl.DataFrame:
    if not any(problems):
        return frame
    return frame.with_columns(pl.Series(PROBLEM, problems, pl.String))


def _without_empty_rows(frame: pl.DataFrame) -> pl.DataFrame:
    if not all(frame.to_series(at).has_nulls() for at in range(1, frame.width)):
        return frame
    first = frame.to_series(0).cast(pl.String).fill_null("").str.contains(r"\S")
    if first.all():
        return frame
    return frame.filter(pl.any_horizontal(first, *(cells.is_not_null() for cells in frame[:, 1:])))
