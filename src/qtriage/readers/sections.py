"""The lines of a CSV file under one header. Files that were joined end to end have several."""

from collections.abc import Iterator
from copy import copy

import polars as pl

from qtriage.escaping import unescaped_cells
from qtriage.readers import calls, margins, published
from qtriage.readers.header import SAMPLE_LINES, Opening, as_header
from qtriage.readers.names import header_names, name_key
from qtriage.readers.options import ReadOptions
from qtriage.readers.rows import RowParser
from qtriage.readers.source import Source
from qtriage.readers.table import PROBLEM, Table


class Section:
    def __init__(
        self, source: Source, options: ReadOptions, opening: Opening, lines_before: int
    ) -> None:
        self.source, self.options, self.opening = source, options, opening
        self.notes: tuple[str, ...] = ()
        self.is_whole_table = False
        """Whether the one block to come is all of the file."""
        known = published.columns_without_header(opening.rows[0])
        header = pl.Series(opening.rows[0], dtype=pl.String)
        columns = known or header_names(self._unguarded(header))
        self._parser = RowParser(
            source.name,
            columns,
            opening.separator,
            ragged=_is_ragged(columns, opening),
            flags=published.flag_columns(known or []),
            live=source.live,
            line=lines_before,
        )
        self._names = [] if known else [name.strip() for name in header if name.strip()]
        self._spellings = [
            spelling
            for name in self._names
            for spelling in {name, f" {name}", name.lower(), name.upper(), name.title()}
        ]
        below = opening.rows[1:]
        self._has_units = bool(self._names and below) and margins.holds_units(below[0], below[1:])
        self._footer = margins.Footer()

    def read(self, blocks: Iterator[bytes]) -> Iterator[Table]:
        """The rows of this section, and of those that follow it."""
        section = self
        for block in blocks:
            before = copy(section._parser)
            frame = section._parse(block)
            if section._is_regular(frame):
                yield section._table(frame)
                continue
            pieces = section._split(block) if section._may_hold_header(frame) else []
            if len(pieces) < 2:
                yield from section._tables(frame)
                continue
            section._parser, section.is_whole_table = before, False
            for lines, header in pieces:
                yield from section._tables(section._parse(lines))
                if header:
                    yield from section._close(is_cut=False)
                    section = Section(self.source, self.options, header, section._parser.line + 1)
        yield from section._close(is_cut=self.source.ends_mid_line)

    def _parse(self, block: bytes) -> pl.DataFrame:
        frame = self._parser.parse(block)
        if self._names and b"'" in block:
            return frame.with_columns(map(self._unguarded, frame))
        return frame

    def _is_regular(self, frame: pl.DataFrame) -> bool:
        """One quick look at the first column, which is all that most blocks need."""
        if PROBLEM in frame.columns or self._footer.lines or self._has_units or self.is_whole_table:
            return False
        first = frame.to_series(0)
        words = [*self._spellings, self.opening.rows[0][0], *margins.TOTAL_WORDS]
        return not self._names or not (first.has_nulls() or first.is_in(words).any())

    def _unguarded(self, cells: pl.Series) -> pl.Series:
        if self.options.keep_apostrophes or not cells.str.starts_with("'").any():
            return cells
        return unescaped_cells(cells)

    def _may_hold_header(self, frame: pl.DataFrame) -> bool:
        if len(self._names) < 2:
            return False
        if PROBLEM in frame.columns or self._footer.lines:
            return True
        frame = _without_repeated_headers(frame, self.opening.rows[0])
        first = frame.to_series(0)
        cells = frame.to_series(1).filter(first.is_null()).append(first)
        return cells.is_in(self._spellings).any()

    def _split(self, block: bytes) -> list[tuple[bytes, Opening | None]]:
        """The lines up to each header, with that header."""
        lines = block.split(b"\n")
        keys = pl.Series(lines).cast(pl.String).str.to_lowercase().str.replace_all("[ _]", "")
        named = keys.str.extract_many(list(map(name_key, self._names)), overlapping=True)
        start, pieces = 0, list[tuple[bytes, Opening | None]]()
        for at in (named.list.n_unique() > max(1, len(self._names) // 3)).arg_true():
            if header := as_header(
                [line.decode() for line in lines[at : at + SAMPLE_LINES]], self._names
            ):
                pieces.append((b"\n".join([*lines[start:at], b""]), header))
                start = at + 1
        return [*pieces, (b"\n".join(lines[start:]), None)]

    def _tables(self, frame: pl.DataFrame) -> Iterator[Table]:
        if self._names and frame.height:
            frame = self._without_margins(_without_repeated_headers(frame, self.opening.rows[0]))
        for rows in [frame] if self.options.keep_bad_rows else self._footer.without(frame):
            yield self._table(rows)

    def _table(self, cells: pl.DataFrame) -> Table:
        return Table(cells, "csv", notes=self.notes, separator=self.opening.separator)

    def _without_margins(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Where bad rows are kept, so that lines and verdicts pair up, so are these."""
        found = dict.fromkeys(margins.total_rows(frame, self.is_whole_table), "totals")
        if self._has_units and frame.height:
            found[0], self._has_units = "units", False
        if not found:
            return frame
        name = self.source.name
        if self.options.keep_bad_rows:
            problems = frame.get_column(
                PROBLEM, default=pl.Series(PROBLEM, [None] * len(frame), pl.String)
            )
            causes = [f"{name}: is a row of {found[at]}" for at in sorted(found)]
            return frame.with_columns(problems.scatter(sorted(found), causes))
        notes = (f"{name}: a row of {what} was left out." for what in found.values())
        self.notes = tuple(dict.fromkeys([*self.notes, *notes]))
        return frame.remove(pl.int_range(pl.len()).is_in(list(found)))

    def _close(self, is_cut: bool) -> Iterator[Table]:
        for frame in self._parser.finish():
            yield from self._tables(frame)
        held = self._footer.release()
        if held and is_cut and sum(map(len, held)) == 1:  # It may be the start of a row.
            yield self._table(held[0])
        elif held:
            place = held[0][PROBLEM][0].rpartition(": ")[0]
            yield self._table(held[0]).closing(f"{place}: starts a footer, which was left out.")


def _is_ragged(columns: list[str], opening: Opening) -> bool:
    """Only a table with one call a column may have rows that stop early."""
    steps = calls.step_columns(columns)
    if not steps:
        return False
    at = columns.index(steps[0])
    cells = [row[at] for row in opening.rows[1:] if at < len(row) and row[at]]
    return calls.holds_calls(pl.Series(steps[0], cells, pl.String).to_frame())


def _without_repeated_headers(frame: pl.DataFrame, header: list[str]) -> pl.DataFrame:
    names = {at: name.strip() for at, name in enumerate(header) if name.strip()}
    at, name = next(iter(names.items()))
    if not (frame.to_series(at).is_in([name, header[at], f" {name}"])).any():
        return frame
    same = [pl.nth(at).str.strip_chars().eq_missing(name) for at, name in names.items()]
    return frame.remove(pl.all_horizontal(same))
