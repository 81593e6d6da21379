"""Excel workbooks: the largest visible sheet and those with its header, read as CSV."""

import csv
import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from xml.etree import ElementTree

import polars as pl

from qtriage.errors import DataError
from qtriage.readers import delimited, limits
from qtriage.readers.options import ReadOptions
from qtriage.readers.protocol import Format
from qtriage.readers.source import Source, failing_as
from qtriage.readers.table import Table
from qtriage.readers.walk import ZIP_MAGIC

_OLD_EXCEL_MAGIC = b"\xd0\xcf\x11\xe0"
_FILLED_CELL = r"<(\w+:)?c\s[^>]*[^/>]>\s*<[^/]"
_WHOLE_NUMBER_TAIL = re.compile(r'("[^"]*")|\.0(?=[,\r])')


def recognises(source: Source, options: ReadOptions) -> bool:
    return source.start().startswith((ZIP_MAGIC, _OLD_EXCEL_MAGIC))


def read(source: Source, options: ReadOptions) -> Iterator[Table]:
    with failing_as(source.name):
        sheets = dict(_visible_sheets(source))
    largest = max(sheets.values(), key=lambda rows: sum(map(len, rows)), default=[])
    text, left_out = io.StringIO(), []
    for name, rows in sheets.items():
        if rows[:1] == largest[:1]:
            csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
        elif rows:
            left_out.append(f"{source.name}: sheet {name!r} has another header and was not read.")
    # Excel stores 7 as 7.0, which is another id or label.
    content = _WHOLE_NUMBER_TAIL.sub(r"\1", text.getvalue()).encode()
    for table in delimited.read(
        Source(source.name, lambda: io.BytesIO(content), source.id), options
    ):
        yield replace(table, format="xlsx", separator=None, notes=(*left_out, *table.notes))


def _visible_sheets(source: Source) -> Iterator[tuple[str, list[list[Any]]]]:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    content = source.whole()
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    for sheet in book.sheets_metadata:
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet:
            _check_span(f"{source.name}, sheet {sheet.name!r}", _sheet_xml(content, sheet.name))
            rows = book.get_sheet_by_name(sheet.name, load_merged_cells=False).iter_rows()
            yield sheet.name, _without_margin([row for row in rows if row.count("") < len(row)])


def _without_margin(rows: list[list[Any]]) -> list[list[Any]]:
    """A stray space can lie far to the right of the table."""
    width = len(rows[0]) if rows else 0
    while width and not any(str(row[width - 1]).strip() for row in rows):
        width -= 1
    return [row[:width] for row in rows] if rows and width < len(rows[0]) else rows


def _sheet_xml(content: bytes, name: str) -> bytes:
    """Empty for Excel's binary forms."""
    if not content.startswith(ZIP_MAGIC):
        return b""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return b""
        sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        sheet = next(one for one in sheets if one.get("name") == name)
        link = next(value for key, value in sheet.items() if key.endswith("}id"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        target = next(one.attrib["Target"] for one in links if one.get("Id") == link)
        return archive.read(posixpath.join("/xl", target).lstrip("/"))


def _check_span(place: str, xml: bytes) -> None:
    """calamine takes memory for every cell up to the furthest that has a value."""
    tags = pl.Series([xml.decode(errors="replace")]).str.extract_all(_FILLED_CELL)[0]
    cells = tags.str.extract(r"\br=.([A-Z]+\d+)").drop_nulls()
    if cells.is_empty():
        return
    rows = cells.str.extract(r"(\d+)").cast(pl.Int64)
    last_row = int(rows.to_numpy().max())
    last_column = max(cells.str.extract("([A-Z]+)").unique(), key=lambda one: (len(one), one))
    width = sum((ord(letter) - 64) * 26**at for at, letter in enumerate(reversed(last_column)))
    if limits.is_too_sparse(last_row * width, len(cells)):
        raise DataError(
            f"{place}: has {len(cells):,} filled cells, yet they reach row {last_row:,} and column "
            f"{last_column}. Delete the stray ones outside the table"
        )


FORMAT = Format("xlsx", recognises, read)
