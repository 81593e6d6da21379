"""Excel workbooks: the largest sheet and those with its header, read as the CSV they would be."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import replace

from qtriage.readers import delimited
from qtriage.readers.options import ReadOptions
from qtriage.readers.protocol import Format
from qtriage.readers.source import Source, failing_as
from qtriage.readers.table import Table
from qtriage.readers.walk import ZIP_MAGIC

_OLD_EXCEL_MAGIC = b"\xd0\xcf\x11\xe0"
_WHOLE_NUMBER_TAIL = re.compile(r'("[^"]*")|\.0(?=[,\r])')


def recognises(source: Source, options: ReadOptions) -> bool:
    return source.start().startswith((ZIP_MAGIC, _OLD_EXCEL_MAGIC))


def read(source: Source, options: ReadOptions) -> Iterator[Table]:
    from python_calamine import CalamineWorkbook

    with failing_as(source.name):
        book = CalamineWorkbook.from_filelike(io.BytesIO(source.whole()))
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python()
            for name in book.sheet_names
        }
        largest = max(sheets.values(), key=lambda rows: sum(map(len, rows)))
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
        yield replace(table, format="xlsx", notes=(*left_out, *table.notes))


FORMAT = Format("xlsx", recognises, read)
