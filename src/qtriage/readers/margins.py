"""The lines in a table that are no rows: its units, its totals and its footer."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from qtriage.readers.header import NUMBER, is_number, is_word
from qtriage.readers.rows import misfit
from qtriage.readers.table import PROBLEM

FOOTER_LINES = 10
TOTAL_WORDS = [
    spelling + end
    for word in ("total", "totals", "grand total", "subtotal", "sum")
    for spelling in dict.fromkeys([word, word.capitalize(), word.title(), word.upper()])
    for end in ("", ":")
]
_FEWEST_SUMMED = 3


def holds_units(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether the row under the header has words where the next have numbers, as `ms` or `int`."""
    if not below or any(map(is_number, row)):
        return False
    if not re.search(r"\w", "".join(row)):
        return True  # Dashes stand for no unit, or rule off the header.
    numeric = [
        at for at in range(len(row)) if all(at < len(one) and is_number(one[at]) for one in below)
    ]
    units = [row[at].strip() for at in numeric if is_word(row[at]) or re.search(r"[%(\[]", row[at])]
    others = [cell for at, cell in enumerate(row) if at not in numeric and is_word(cell)]
    # A row can hold a marker such as `unknown` for its numbers, but then it has its other cells.
    return len(set(units)) > 1 or (bool(units) and not others and len(numeric) < len(row))


def total_rows(frame: pl.DataFrame, is_whole_table: bool) -> list[int]:
    """Rows that hold a word such as `Total` first, and then only numbers.

    So does, under any word or none, a last row that adds up the others.
    """
    if frame.is_empty() or frame.width < 2:
        return []
    first = frame.to_series(0)
    if first.has_nulls():
        first = frame.select(pl.coalesce(pl.all())).to_series()
    rows = [at for at in first.is_in(TOTAL_WORDS).arg_true() if _is_total(frame.row(at))]
    last = frame.height - 1
    if is_whole_table and last not in rows and _adds_up(frame):
        rows.append(last)
    return rows


def _is_total(row: Sequence[str | None]) -> bool:
    """In a full row of numbers, `sum` in small letters may well be a category."""
    return _count_words(row) == 1 and (None in row or not str(row[0]).islower())


def _count_words(row: Sequence[str | None]) -> int:
    cells = Counter(cell for cell in row if cell and cell != "-")
    return sum(cells[cell] for cell in cells if not is_number(re.sub(r"[,.\s%]", "", cell)))


def _adds_up(frame: pl.DataFrame) -> bool:
    row = frame.row(-1)
    words = _count_words(row)
    if frame.height <= _FEWEST_SUMMED or words > 1 or not (words or None in row):
        return False
    sums = 0
    for cells, cell in zip(frame, row, strict=True):
        if cell and cells.str.contains(f"^{NUMBER}$").sum() > _FEWEST_SUMMED:
            numbers = cells.str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)
            parts, total = numbers.to_numpy()[:-1], numbers[-1]
            if not np.isclose(parts.sum(), total, rtol=1e-4):
                return False
            sums += int(np.count_nonzero(parts) >= _FEWEST_SUMMED)
    return sums > 1


@dataclass
class Footer:
    """Holds back a caption such as `Summary` and the lines under it, to see if rows follow."""

    lines: list[pl.DataFrame] = field(default_factory=list)

    def without(self, frame: pl.DataFrame) -> Iterator[pl.DataFrame]:
        """Yield what is now known to be no footer."""
        problems = frame.get_column(PROBLEM, default=pl.Series(dtype=pl.String).clear(len(frame)))
        sound = problems.is_null().arg_true()
        end = sound[-1] + 1 if len(sound) else 0
        if end or frame.is_empty():
            rows = frame.head(end) if end < len(frame) else frame
            if end:
                yield from self.release()
            is_sound = PROBLEM in frame.columns and not problems.head(end).count()
            yield rows.drop(PROBLEM) if is_sound else rows
        if end < len(frame):
            self.lines.append(frame.slice(end))
            has_caption = self.lines[0][PROBLEM][0].endswith(misfit(1, frame.width - 1))
            if not has_caption or sum(map(len, self.lines)) > FOOTER_LINES:
                yield from self.release()

    def release(self) -> list[pl.DataFrame]:
        lines, self.lines = self.lines, []
        return lines
