"""CSV and TSV, as people and spreadsheets save them."""

import re
from collections.abc import Iterator
from itertools import chain, islice

from qtriage.errors import DataError
from qtriage.readers import limits, published
from qtriage.readers.header import (
    ONE_COLUMN,
    SAMPLE_LINES,
    Opening,
    find_opening,
    is_number,
    sample_lines,
)
from qtriage.readers.options import ReadOptions
from qtriage.readers.protocol import Format
from qtriage.readers.sections import Section
from qtriage.readers.source import Source
from qtriage.readers.table import Table

BYTES_A_COLUMN = 4096
_LINED_UP = re.compile(r"^[^,;|]*\S {2,}[^\s,;|]+ [^,;|]* {2,}\S[^,;|]*$")


def recognises(source: Source, options: ReadOptions) -> bool:
    """Any text that no other format has taken."""
    if not source.head().strip():
        raise DataError(f"{source.name}: the file is empty")
    return True


def has_begun(source: Source, options: ReadOptions) -> bool:
    """Whether a stream's lines so far are enough to tell a table by."""
    opening = find_opening(source.head())
    if opening is None:
        return False
    if published.columns_without_header(opening.rows[0]):
        return True
    is_narrow = opening.separator == ONE_COLUMN and len(options.features) > 1
    return len(opening.rows) > 1 and not is_narrow


def read(source: Source, options: ReadOptions) -> Iterator[Table]:
    opening = _opening(source, options)
    limits.check_columns(source.name, len(opening.rows[0]))
    known = published.columns_without_header(opening.rows[0])
    if not known:
        _require_header(source, opening)
    skip = opening.title_lines + (0 if known else opening.header_lines)
    section = Section(source, options, opening, lines_before=skip)
    section.notes = _title_notes(source, opening)
    blocks = source.blocks()
    blocks = chain([b"".join(next(blocks).split(b"\n", skip)[skip:])], blocks)
    if not source.live:
        blocks = _tall(blocks, len(opening.rows[0]))
        first = list(islice(blocks, 2))
        blocks, section.is_whole_table = chain(first, blocks), len(first) == 1
    yield from section.read(blocks)


def _require_header(source: Source, opening: Opening) -> None:
    place = f"{source.name}, line {opening.title_lines + 1}"
    above = sample_lines(source.head())[: opening.title_lines + 2]
    if sum(bool(_LINED_UP.search(line)) for line in above) > 1 and (
        opening.separator == ONE_COLUMN or opening.title_lines > 2 or not opening.has_header()
    ):
        raise DataError(
            f"{source.name}: its columns are lined up with spaces, which does not tell where a "
            "cell ends. Save it as CSV, as `nfdump -o csv` does"
        )
    if opening.has_header():
        return
    if any(line.strip() for line in above[: opening.title_lines]):
        raise DataError(
            f"{place}: holds values, and no line above it has a name for each of its "
            f"{len(opening.rows[0])} cells. Save the table as CSV with a header"
        )
    raise DataError(
        f"{place}: holds values where the header should be. Add a line of column names or, for "
        "one call trace a line, use --format traces"
    )


def _tall(blocks: Iterator[bytes], width: int) -> Iterator[bytes]:
    """Join the blocks of a very wide table, where Polars' cost for each column would dominate."""
    held: list[bytes] = []
    for block in blocks:
        held.append(block)
        if sum(map(len, held)) >= min(width * BYTES_A_COLUMN, limits.LINE_BYTES):
            yield b"".join(held)
            held = []
    if held:
        yield b"".join(held)


def _opening(source: Source, options: ReadOptions) -> Opening:
    opening = find_opening(source.head())
    while opening and _needs_a_row(opening, options) and source.wait_for_more():
        opening = find_opening(source.head())
        if source.head().count(b"\n") >= SAMPLE_LINES:
            break
    if opening is None:
        raise DataError(f"{source.name}: the file is empty")
    return opening


def _needs_a_row(opening: Opening, options: ReadOptions) -> bool:
    """A header shows by the row below it, and so does a row of units."""
    header, *rows = opening.rows
    if published.columns_without_header(header):
        return False
    if len(rows) == 1 and "number" in options.features.values():
        return len(rows[0]) == len(header) and not any(map(is_number, rows[0]))
    return not rows


def _title_notes(source: Source, opening: Opening) -> tuple[str, ...]:
    title = sample_lines(source.head())[: opening.title_lines]
    if not any(line.strip(' \t,;|"') for line in title):
        return ()
    return (f"{source.name}: the table starts at line {opening.title_lines + 1}, below a title.",)


FORMAT = Format("csv", recognises, read, describe=lambda table, options: published.describe(table))
