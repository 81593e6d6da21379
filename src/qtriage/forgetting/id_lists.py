"""Lists of ids as they come: bare or quoted, under a header, among other columns, in a workbook."""

import csv
import io
import re
from collections.abc import Sequence
from contextlib import closing, suppress
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

import msgspec
import polars as pl

from qtriage.errors import DataError
from qtriage.escaping import unescaped_cells
from qtriage.forgetting.finding import Finder, qualified
from qtriage.forgetting.identity import HASH, as_ids
from qtriage.readers import ReadOptions
from qtriage.readers.formats import recognise
from qtriage.readers.names import name_key
from qtriage.readers.side.content import read_frame
from qtriage.readers.side.worksheet import names_places
from qtriage.readers.source import Source, failing_as
from qtriage.readers.walk import walk
from qtriage.schema.identifiers import is_named_id

Columns = list[pl.Series]
"""Text cells, with any title and header still among them."""

_TITLE_LINES = 10
_OTHER_HEADERS = ("ids", "hashes", "file", "files", "sample", "samples")


class IdList(NamedTuple):
    """A list that has been read, but in which the ids have yet to be found."""

    name: str
    readings: list[Columns]
    """The ways to cut it into columns, the plainest first."""
    column: str | None = None
    """The header that the user names."""
    header: Sequence[str] | None = None
    """A frame's column names, which are not among the cells."""


class Listed(NamedTuple):
    values: pl.Series
    are_groups: bool = False
    are_ids: bool = False
    """Neither, where no header tells."""
    one_row_each: bool = False


def read_id_lists(paths: Sequence[Path], column: str | None = None) -> list[IdList]:
    lists = []
    for path in paths:
        with closing(walk([path], (), [])) as sources:
            for source in sources:
                lists += [IdList(source.name, each, column) for each in _sheets(source, path)]
    return lists


def frame_as_list(frame: pl.DataFrame, header: Sequence[str]) -> IdList:
    return IdList("The table of ids", [[as_ids(column) for column in frame]], header=header)


def _sheets(source: Source, path: Path) -> list[list[Columns]]:
    """For each sheet, its readings. The tables' readers would take a first id for a header."""
    format = None
    with suppress(DataError):
        format = recognise(source, ReadOptions()).name
    if format == "xlsx":
        from python_calamine import CalamineWorkbook

        with failing_as(source.name):
            book = CalamineWorkbook.from_filelike(io.BytesIO(source.whole()))
            sheets = [
                book.get_sheet_by_name(name, load_merged_cells=False).to_python()
                for name in book.sheet_names
            ]
        return [[_columns([list(map(_text, row)) for row in rows])] for rows in sheets if rows]
    if format in ("parquet", "jsonl") and not source.live:
        frame = read_frame(path).select(~pl.selectors.nested())
        return [[[pl.Series([cells.name]).append(as_ids(cells)) for cells in frame]]]
    document = source.document()
    with suppress(msgspec.DecodeError):
        values = msgspec.json.decode(document, type=list[str | int])
        return [[_columns([[str(value)] for value in values])]]
    lines = document.decode().splitlines()
    readings = [_columns([[re.sub(r"""^\s*(["'])([^"']*)\1\s*$""", r"\2", at)] for at in lines])]
    for separator in ",;\t| ":
        if separator.encode() in document:
            rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
            with suppress(csv.Error):  # An unclosed quote would swallow the ids below it.
                readings.append(_columns(list(rows)))
    return [readings]


def _text(cell: object) -> str:
    """Excel stores 7 as 7.0."""
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


def _columns(rows: Sequence[Sequence[str]]) -> Columns:
    columns = (pl.Series(cells, dtype=pl.String) for cells in zip_longest(*rows))
    return [as_ids(cells) for cells in columns]


def ids_in(id_list: IdList, finder: Finder, groups_too: bool = False) -> Listed:
    """Go by the header and, without one, by which column holds ids that the model knows.

    Only with `groups_too` is the groups' column taken unasked: a list of some of a customer's
    samples may well name the customer in each row.
    """
    listed = _listed(id_list, finder, groups_too)
    plain = unescaped_cells(listed.values)
    if plain.equals(listed.values):
        return listed
    return listed._replace(
        values=listed.values.zip_with(pl.Series(finder.knows(listed.values)), plain)
    )


def _listed(id_list: IdList, finder: Finder, groups_too: bool) -> Listed:
    readings = [columns for columns in id_list.readings if columns]
    if id_list.header is not None:
        if chosen := _under_header(id_list, id_list.header, readings[0], finder, groups_too):
            return chosen
        names = pl.Series(id_list.header, dtype=pl.String)
        if lost := names.filter(finder.knows(names)).to_list():
            raise DataError(
                f"The column's name {lost[0]!r} is one of the ids. Read the list without a header."
            )
    else:
        for columns in readings:
            for line in range(min(_TITLE_LINES, len(columns[0]))):
                header = [cells[line] or "" for cells in columns]
                below = [cells[line + 1 :] for cells in columns]
                is_header = any(_rank(name, id_list, finder, groups_too) for name in header)
                if is_header and not _has_ids(finder, [cells[: line + 1] for cells in columns]):
                    chosen = _under_header(id_list, header, below, finder, groups_too)
                    if chosen:
                        return chosen
    if id_list.column and (len(readings) > 1 or any(columns[1:] for columns in readings)):
        raise DataError(f"{id_list.name} has no column {id_list.column!r}.")
    listed = Listed(_by_content(id_list, readings, finder, groups_too))
    return _as_column(listed.values, id_list.column, finder) if id_list.column else listed


def _has_ids(finder: Finder, columns: Columns) -> bool:
    return bool(finder.knows(pl.concat(columns).drop_nulls()).any())


def _rank(header: str, id_list: IdList, finder: Finder, groups_too: bool) -> int:
    """How surely the column holds the ids. 0 for not at all."""
    layout, key = finder.contents.layout, name_key(header)
    if id_list.column:
        return int(key == name_key(id_list.column))
    if layout.origin.id and key == name_key(layout.origin.id):
        return 4
    if key in map(name_key, finder.other_id_columns(finder.rows.header)):
        return 3
    if layout.group and key == name_key(layout.group):
        return int(groups_too)
    return 2 if is_named_id(header) or key in _OTHER_HEADERS else 0


def _under_header(
    id_list: IdList, header: Sequence[str], columns: Columns, finder: Finder, groups_too: bool
) -> Listed | None:
    ranks = [_rank(name, id_list, finder, groups_too) for name in header]
    if not any(ranks):
        return None
    best = [at for at, rank in enumerate(ranks) if rank == max(ranks)]
    if max(ranks) == 2 and len(columns) > 1:  # `id` may be that of a ticket.
        best = [at for at in range(len(columns)) if _has_ids(finder, [columns[at]])] or best[:1]
        best = [at for at in best if ranks[at] == 2] or best
        _refuse_several(id_list, len(best))
    elif max(ranks) == 1 and not id_list.column:  # The groups, unless some column has ids.
        others = [cells for at, cells in enumerate(columns) if at != best[0]]
        if others and _has_ids(finder, others):
            return Listed(_by_content(id_list, [others], finder, False), are_ids=True)
    # A row that lacks the best id goes by the next best.
    order = sorted(range(len(ranks)), key=lambda at: -ranks[at])
    best += [at for at in order if ranks[at] >= 3 and at not in best]
    listed = [_as_column(columns[at], header[at], finder) for at in best]
    values = pl.select(pl.coalesce(each.values for each in listed)).to_series()
    filled = pl.select(pl.any_horizontal(cells.is_not_null() for cells in columns)).to_series()
    if blanks := (filled & values.is_null()).sum():
        raise DataError(f"{id_list.name}: {blanks:,} of its rows have no {header[best[0]]!r}.")
    return listed[0]._replace(values=values.drop_nulls(), one_row_each=names_places(header))


def _as_column(values: pl.Series, header: str, finder: Finder) -> Listed:
    group, key = finder.contents.layout.group, name_key(header)
    if group and key == name_key(group):
        return Listed(values, are_groups=True)
    if key in map(name_key, finder.other_id_columns(finder.rows.header)):
        return Listed(qualified(values, header), are_ids=True)
    return Listed(values, are_ids=True)


def _by_content(
    id_list: IdList, readings: list[Columns], finder: Finder, groups_too: bool
) -> pl.Series:
    candidates = [[cells.drop_nulls() for cells in columns] for columns in readings]
    if not candidates:
        return pl.Series(dtype=pl.String)
    values = candidates[0][0]
    if len(candidates) > 1 or len(candidates[0]) > 1:
        known = [[int(finder.knows(cells).sum()) for cells in columns] for columns in candidates]
        if groups_too and not any(map(any, known)):
            known = [
                [len(set(finder.find_groups(cells).places)) for cells in columns]
                for columns in candidates
            ]
        counts = max(known, key=max)
        _refuse_several(id_list, sum(count > 0 for count in counts))
        values = candidates[known.index(counts)][counts.index(max(counts))]
    is_hash = values.str.contains(HASH)
    if len(values) > 1 and not is_hash[0] and is_hash[1:].all() and values[0].isascii():
        first = values[:1]
        if re.fullmatch(r"[^\d]+", first[0]) and not finder.knows(first).any():
            is_group = groups_too and len(finder.find_groups(first).places) > 0
            return values if is_group else values[1:]  # A header, in words that we do not know.
    return values


def _refuse_several(id_list: IdList, columns: int) -> None:
    if columns > 1:
        raise DataError(
            f"{id_list.name}: {columns} of its columns hold ids of the model. Give one id a line, "
            "or put the name of the id column above it."
        )
