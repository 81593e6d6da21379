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
from qtriage.readers.rows import RowParser
from qtriage.readers.source import Source
from qtriage.readers.table import Table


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
    skip = opening.title_lines + (not known)
    ragged = bool(calls.step_columns(columns))
    parser = RowParser(source.name, columns, opening.separator, ragged=ragged, line=skip)
    decimals = Decimals(source.name, opening.separator)
    as_written = {find_column(columns, name) for name in (options.id, options.target, options.on)}
    numeric = [
        name
        for name in columns
        if not (name in as_written or is_call_column(name) or is_label_column(name))
    ]
    notes = _title_notes(source, opening)
    blocks = source.blocks()
    body = b"".join(next(blocks).split(b"\n", skip)[skip:])
    for frame in parser.frames(chain([body], blocks)):
        if not known:
            frame = _without_repeated_headers(frame, opening.rows[0])
        if parser.commas_in_cells:
            frame = decimals.rewrite(frame, numeric)
        yield Table(frame, "csv", notes=notes)


def _opening(source: Source) -> Opening:
    opening = find_opening(source.head())
    if opening and len(opening.rows) == 1 and not published.columns_without_header(opening.rows[0]):
        opening = find_opening(source.head(lines=opening.title_lines + 2))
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
