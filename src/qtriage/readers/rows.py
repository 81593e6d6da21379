"""Delimited lines to text cells, with each line that does not fit named."""

import csv
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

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
    comment: str | None = None
    line: int = 0
    """The number of lines before the next block."""
    commas_in_cells: bool = False
    """False while no cell can have held a comma."""
    _open_quote: bytes = b""

    def frames(self, blocks: Iterator[bytes]) -> Iterator[pl.DataFrame]:
        for block in blocks:
            yield self.parse(block)
        if self._open_quote:
            yield self._parse_line_by_line(self._open_quote, final=True)

    def parse(self, block: bytes) -> pl.DataFrame:
        block, self._open_quote = self._open_quote + block, b""
        self.commas_in_cells |= (b'"' if self.separator == "," else b",") in block
        frame = self._parse_regular(block)
        return self._parse_line_by_line(block, final=False) if frame is None else frame

    def _parse_regular(self, block: bytes) -> pl.DataFrame | None:
        """Polars' reading, if the block has one whole row a line."""
        if self.comment and self.comment.encode() in block:
            return None
        quoted = self.quote is not None and self.quote.encode() in block
        if quoted and f"{self.separator} {self.quote}".encode() in block:
            return None
        # Under a header of ours, Polars takes no first row for a width or a compression mark.
        header = self.separator.join(map(str, range(len(self.columns))))
        try:
            frame = pl.read_csv(
                f"{header}\n".encode() + block,
                infer_schema=False,
                separator=self.separator,
                quote_char=self.quote if quoted else None,
                null_values=[*self.unset, ""] if self.unset or quoted else None,
            )
        except pl.exceptions.PolarsError:
            return None
        frame.columns = list(self.columns)
        lines = frame.height
        if quoted and lines != block.count(b"\n") + (not block.endswith(b"\n")):
            return None
        if frame.to_series(-1).has_nulls():
            frame = without_empty_rows(frame)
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
        return block.count(self.separator.encode()) == (lines - blank) * (len(self.columns) - 1)

    def _parse_line_by_line(self, block: bytes, final: bool) -> pl.DataFrame:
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
                if is_open and not final and len(lines) - at < QUOTED_LINES:
                    self._open_quote = "".join(lines[at:]).encode()
                    break
                row, problem, taken = [], "a quote is out of place or never closed", 1
                reader, reader_start = self._reader(lines, at + 1), at + 1
            is_comment = self.comment and lines[at].lstrip().startswith(self.comment)
            if not is_comment and (problem or "".join(row).strip()):
                rows.append([""] * width if problem else (row + [""] * width)[:width])
                problems.append(problem and f"{self.name}, line {self.line + at + 1}: {problem}")
            at += taken
        self.line += at
        frame = pl.DataFrame(rows, schema=dict.fromkeys(self.columns, pl.String), orient="row")
        frame = frame.select(pl.when(~pl.all().is_in(["", *self.unset])).then(pl.all()))
        return with_problems(frame, problems)

    def _reader(self, lines: list[str], start: int) -> Any:
        csv.field_size_limit(limits.LINE_BYTES)
        return csv.reader(
            map(lines.__getitem__, range(start, len(lines))),
            delimiter=self.separator,
            quotechar=self.quote,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            escapechar="\\" if self.quote == "'" else None,
            skipinitialspace=self.quote is not None,
            strict=True,
        )

    def _misfit(self, row: list[str]) -> str | None:
        width = len(self.columns)
        too_short = len(row) < width and not self.ragged and "".join(row).strip()
        if too_short or "".join(row[width:]).strip():
            return f"has {len(row)} cell{'s' * (len(row) != 1)} where the header has {width}"
        return None


def with_problems(frame: pl.DataFrame, problems: Sequence[str | None]) -> pl.DataFrame:
    if not any(problems):
        return frame
    return frame.with_columns(pl.Series(PROBLEM, problems, pl.String))


def without_empty_rows(frame: pl.DataFrame) -> pl.DataFrame:
    if not frame.to_series(0).has_nulls():
        return frame
    return frame.filter(pl.any_horizontal(pl.all().is_not_null()))
