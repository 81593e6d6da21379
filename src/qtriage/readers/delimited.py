"""CSV and TSV, as people and spreadsheets save them."""

from collections.abc import Iterator
from itertools import chain

import polars as pl

from qtriage.errors import DataError
from qtriage.readers import calls, limits, published
from qtriage.readers.decimals import Decimals
from qtriage.readers.header import Opening, find_opening, sample_lines
from qtriage.readers.names import find_column, header_names, is_call_column, is_label_column
from qtriage.readers.options import ReadOptions
from qtriage.readers.protocol import Format
from qtriage.readers.rows import RowParser
from qtriage.readers.source import Source
from qtriage.readers.table import Table

BYTES_A_COLUMN = 4096


def recognises(source: Source, options: ReadOptions) -> bool:
    """Any text that no other format has taken."""
    if not source.head().strip():
        raise DataError(f"{source.name}: the file is empty")
    return True


def read(source: Source, options: ReadOptions) -> Iterator[Table]:
    opening = _opening(source)
    limits.check_columns(source.name, len(opening.rows[0]))
    known = published.columns_without_header(opening.rows[0])
    if not known and not opening.has_header():
        raise DataError(
            f"{source.name}, line {opening.title_lines + 1}: holds values where the header should "
            "be. Add a line of column names or, for one call trace a line, use --format traces"
        )
    columns = known or header_names(opening.rows[0])
    skip = opening.title_lines + (0 if known else opening.header_lines)
    ragged = _is_ragged(columns, opening)
    flags = published.flag_columns(known or [])
    parser = RowParser(
        source.name,
        columns,
        opening.separator,
        ragged=ragged,
        flags=flags,
        live=source.live,
        line=skip,
    )
    decimals = Decimals(source.name, opening.separator)
    as_written = {find_column(columns, name) for name in (options.id, options.target, options.on)}
    numeric = [
        name
        for name in columns
        if not (
            name in as_written or name in flags or is_call_column(name) or is_label_column(name)
        )
    ]
    notes = _title_notes(source, opening)
    blocks = source.blocks()
    body = b"".join(next(blocks).split(b"\n", skip)[skip:])
    blocks = chain([body], blocks)
    for frame in parser.frames(blocks if source.live else _tall(blocks, len(columns))):
        if not known:
            frame = _without_repeated_headers(frame, opening.rows[0])
        if parser.commas_in_cells:
            frame = decimals.rewrite(frame, numeric)
        yield Table(frame, "csv", notes=notes + decimals.notes)


def _is_ragged(columns: list[str], opening: Opening) -> bool:
    """Only a table with one call a column may have rows that stop early."""
    steps = calls.step_columns(columns)
    if not steps:
        return False
    at = columns.index(steps[0])
    cells = [row[at] for row in opening.rows[1:] if at < len(row) and row[at]]
    return calls.holds_calls(pl.Series(steps[0], cells, pl.String))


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


def _opening(source: Source) -> Opening:
    opening = find_opening(source.head())
    if opening and len(opening.rows) == 1 and not published.columns_without_header(opening.rows[0]):
        opening = find_opening(source.head(lines=opening.title_lines + opening.header_lines + 1))
    if opening is None:
        raise DataError(f"{source.name}: the file is empty")
    return opening


def _title_notes(source: Source, opening: Opening) -> tuple[str, ...]:
    title = sample_lines(source.head())[: opening.title_lines]
    if not any(line.strip(' \t,;|"') for line in title):
        return ()
    return (f"{source.name}: the table starts at line {opening.title_lines + 1}, below a title.",)


def _without_repeated_headers(frame: pl.DataFrame, header: list[str]) -> pl.DataFrame:
    names = {at: name.strip() for at, name in enumerate(header) if name.strip()}
    at, name = next(iter(names.items()))
    if not (frame.to_series(at).is_in([name, header[at], f" {name}"])).any():
        return frame
    same = [pl.nth(at).str.strip_chars().eq_missing(name) for at, name in names.items()]
    return frame.remove(pl.all_horizontal(same))


FORMAT = Format("csv", recognises, read, describe=lambda table, options: published.describe(table))
