"""The header of a delimited file: its separator and its line."""

import csv
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from statistics import median_low

from qtriage.readers import limits
from qtriage.readers.names import is_call_column, is_label_column

SAMPLE_LINES = 30
_NUMBER = re.compile(r"\s*[+-]?(\d+([.,]\d*)?|\.\d+)([eE][+-]?\d+)?\s*")
_OPEN_CELL = re.compile(r'(^|[,;\t|])"[^"]*$')
_SEPARATOR_HINT = re.compile(r'"?sep=.?"?', re.IGNORECASE)


@dataclass(frozen=True)
class Opening:
    """The first rows of a table, below any title."""

    separator: str
    title_lines: int
    rows: list[list[str]]
    header_lines: int = 1
    """More where a spreadsheet's header cell holds line breaks."""

    def has_header(self) -> bool:
        """Numbers can name columns, but then they count up or stand beside a name over numbers."""
        first, below = self.rows[0], self.rows[1:]
        numbers = [cell.strip() for cell in first if is_number(cell)]
        if (
            not numbers
            or _count_up(numbers)
            or any(len(n) > 1 and is_label_column(n) for n in first)
        ):
            return True
        return any(
            re.match(r"\s*(?!(nan|inf|infinity|null|na)\s*$)[^\W\d]", cell, re.IGNORECASE)
            and all(is_number(row[at]) for row in below if at < len(row))
            for at, cell in enumerate(first)
        )


def sample_lines(head: bytes) -> list[str]:
    return [line.decode() for line in head.split(b"\n", SAMPLE_LINES)[:SAMPLE_LINES]]


def find_opening(head: bytes) -> Opening | None:
    """The first line that is not a title, a comment or empty, and the rows below it."""
    lines = sample_lines(head)
    at = 0
    while at < len(lines):
        span = _lines_of_row(lines[at:])
        line, below = " ".join(lines[at : at + span]), lines[at + span :]
        separator = _separator(line)
        rows = _rows([line, *below], separator)
        if line.strip(' \t,;|"') and rows and not _is_title(line, rows, below):
            return Opening(separator, at, rows, span)
        at += span
    return None


def _lines_of_row(lines: list[str]) -> int:
    """How many lines the first row takes: a quoted cell may hold line breaks."""
    if not _OPEN_CELL.search(lines[0][-4096:]):
        return 1
    quotes = accumulate(line.count('"') for line in lines)
    return next((span for span, count in enumerate(quotes, 1) if count % 2 == 0), 1)


def _separator(line: str) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = []  # so that the commonest candidate wins
    try:
        return sniffer.sniff(re.sub(r'"[^"]*"|\'', "x", line)[:4096], ",;\t|").delimiter
    except csv.Error:
        return "\x1f"  # One column: no character splits its cells.


def _rows(lines: Iterable[str], separator: str) -> list[list[str]]:
    csv.field_size_limit(limits.DOCUMENT_BYTES)
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return [row for row in rows if "".join(row).strip()]


def _is_title(line: str, rows: list[list[str]], lines_below: list[str]) -> bool:
    first, below = rows[0], rows[1:]
    if _SEPARATOR_HINT.fullmatch(line.strip()):
        return True
    if not below or (len(first) > 1 and any(map(is_call_column, first))):
        return False
    if len(first) == 1:
        # Above a table, unless it heads one column of call lists, where no line is a header.
        following = next((text for text in lines_below if _separator(text) != "\x1f"), None)
        return following is not None and not is_call_column(first[0])
    filled, width = _filled(first), median_low(map(_filled, below))
    if width == 1 and len(below[0]) == 1:
        return len(below) > 1 or filled == 1
    if filled >= width or filled == 1:
        return filled < width
    # A header can also be narrower than its rows, but then values follow it, not names.
    names_follow = _filled(below[0]) == 1 or not any(map(is_number, below[0]))
    return names_follow and (len(first) != len(below[-1]) or filled <= width / 2)


def _filled(row: Sequence[str]) -> int:
    """The row's width, without the empty cells at its end."""
    return next((len(row) - at for at, cell in enumerate(reversed(row)) if cell.strip()), 0)


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def _count_up(numbers: list[str]) -> bool:
    from_zero = [str(number) for number in range(len(numbers) + 1)]
    return len(numbers) > 2 and numbers in (from_zero[:-1], from_zero[1:])
