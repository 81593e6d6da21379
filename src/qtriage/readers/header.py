"""The header of a delimited file: its separator and its line."""

import csv
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from statistics import median_low

from qtriage.readers import limits
from qtriage.readers.names import is_call_column, is_label_column, name_key

SAMPLE_LINES = 30
NUMBER = r"\s*[+-]?(\d+([.,]\d*)?|\.\d+)([eE][+-]?\d+)?\s*"
ONE_COLUMN = "\x1f"
"""The separator where no character splits the cells."""
_NUMBER = re.compile(NUMBER)
_WORD = re.compile(r"\s*(?!(nan|inf|infinity|null|none|n/?a|true|false)\s*$)[^\W\d]", re.IGNORECASE)
_DIGEST = re.compile(r"[0-9a-fA-F-]{16,}")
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
        """Whether the first row is unlike those below it."""
        first, below = self.rows[0], [row for row in self.rows[1:] if row != self.rows[0]]
        numbers = [cell.strip() for cell in first if is_number(cell)]
        if _count_up(numbers) or any(len(name) > 1 and is_label_column(name) for name in first):
            return True
        columns = [
            (cell.strip(), [row[at].strip() for row in below if at < len(row)])
            for at, cell in enumerate(first)
        ]
        if numbers:
            return any(is_word(top) and all(map(is_number, cells)) for top, cells in columns)
        names_numbers = any(top and cells and all(map(is_number, cells)) for top, cells in columns)
        return names_numbers or not any(_is_one_of(top, cells) for top, cells in columns)


def _is_one_of(top: str, cells: list[str]) -> bool:
    """Whether it is a value of its column: it recurs, or is a digest, time or address like them."""

    def form(cell: str) -> str:
        return "0" if _DIGEST.fullmatch(cell) else re.sub(r"\d+", "0", cell)

    if not top or not cells:
        return False
    if form(top).startswith("0"):
        return form(top) in map(form, cells)
    return cells.count(top) > 1 and len(set(cells)) > 1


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
        return ONE_COLUMN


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
        following = next((text for text in lines_below if _separator(text) != ONE_COLUMN), None)
        return following is not None and not is_call_column(first[0])
    filled, width = _filled(first), median_low(map(_filled, below))
    if width == 1 and len(below[0]) == 1:
        return len(below) > 1 or filled == 1
    if filled >= width or filled == 1:
        return filled < width
    # A header can also be narrower than its rows, but then values follow it, not names.
    names_follow = _filled(below[0]) == 1 or not any(map(is_number, below[0]))
    is_sparse = sum(bool(cell.strip()) for cell in first) <= width / 2
    return names_follow and (len(first) != len(below[-1]) or is_sparse)


def _filled(row: Sequence[str]) -> int:
    """The row's width, without the empty cells at its end."""
    return next((len(row) - at for at, cell in enumerate(reversed(row)) if cell.strip()), 0)


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_word(cell: str) -> bool:
    """Whether it starts with a letter, and is not one of those that stand for a value."""
    return _WORD.match(cell) is not None


def as_header(lines: list[str], names: Collection[str]) -> Opening | None:
    """The first line as a header, if it has most of these names in any order, case or separator."""
    separator = _separator(lines[0])
    rows = _rows(lines, separator)
    shared = set(map(name_key, rows[0] if rows else ())) & set(map(name_key, names))
    words = sum(map(is_word, shared))
    if words < 2 or 2 * len(shared) <= min(len(names), len(rows[0])):
        return None
    return Opening(separator, 0, rows)


def _count_up(numbers: list[str]) -> bool:
    from_zero = [str(number) for number in range(len(numbers) + 1)]
    return len(numbers) > 2 and numbers in (from_zero[:-1], from_zero[1:])
