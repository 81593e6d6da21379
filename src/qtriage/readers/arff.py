"""Weka's ARFF, dense form. The last attribute is the class, by Weka's convention.

SciPy's reader refuses string attributes, and liac-arff tabs and comments that follow a row.
"""

import re
from collections.abc import Iterator
from itertools import chain

import polars as pl

from qtriage.errors import DataError
from qtriage.readers import limits
from qtriage.readers.names import header_names
from qtriage.readers.options import ReadOptions
from qtriage.readers.protocol import Format
from qtriage.readers.rows import count_byte, misfit, with_problems
from qtriage.readers.source import Source
from qtriage.readers.table import Kind, Table

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_DATA = re.compile(rb"^[ \t]*@data\b.*\n?", re.IGNORECASE | re.MULTILINE)
_ATTRIBUTE = re.compile(
    rf"^[ \t]*@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{|\w+)", re.IGNORECASE | re.MULTILINE
)
_VALUE = rf"""{_QUOTED}|%.*|[^ \t,%]+"""
"""As in Weka, commas and white space part values, and a comment runs to the end of its line."""
_LOOSE_VALUE = rf"\s*(?:{_QUOTED})\s*,|[^,]*,"
"""Other tools write spaces without quotes, and leave missing values blank."""
_ESCAPE = re.compile(r"\\([0-3][0-7]{2}|[0-7]{1,2}|u[0-9a-fA-F]{4}|.)")
_CONTROLS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))


def recognises(source: Source, options: ReadOptions) -> bool:
    return re.match(rb"(?:\s|%.*\n)*+@relation\b", source.head(), re.IGNORECASE) is not None


def read(source: Source, options: ReadOptions) -> Iterator[Table]:
    blocks, header, body = source.blocks(), b"", None
    for block in blocks:
        if data := _DATA.search(block):
            header, body = header + block[: data.end()], block[data.end() :]
            break
        header += block
        limits.check_size(source.name, "the header", len(header), limits.LINE_BYTES)
    attributes = _ATTRIBUTE.findall(header.decode())
    if body is None or not attributes:
        raise DataError(f"{source.name}: an ARFF file needs @attribute lines and a @data line")
    if any(kind.lower() == "relational" for _, kind in attributes):
        raise DataError(f"{source.name}: relational attributes are not read. Flatten them first")
    limits.check_columns(source.name, len(attributes))
    columns = header_names(_unquoted(name) for name, _ in attributes)
    kinds: dict[str, Kind] = {
        name: "category" for name, (_, kind) in zip(columns, attributes, strict=True) if kind == "{"
    }
    line = count_byte(header, "\n")
    for block in chain([body], blocks):
        cells = _cells(source.name, block, columns, line)
        line += count_byte(block, "\n")
        yield Table(cells, "arff", columns[-1], (columns[-1],), kinds=kinds)


def _cells(name: str, block: bytes, columns: list[str], lines_before: int) -> pl.DataFrame:
    text = pl.col("text")
    lines = pl.DataFrame({"text": block.decode().split("\n")}).with_row_index(
        "number", lines_before + 1
    )
    lines = lines.filter(text.str.contains(r"^\s*[^\s%]"))
    if lines["text"].str.contains(r"^\s*\{").any():
        raise DataError(f"{name}: sparse ARFF is not read. Save it in the dense form")
    if lines["text"].str.contains(r"[\s,]\{[\d.eE+\- ]+\}\s*(%.*)?$").any():
        raise DataError(f"{name}: the weights of ARFF rows are not read. Save it without them")
    width = len(columns)
    values = lines["text"].str.extract_all(_VALUE).list.filter(~pl.element().str.starts_with("%"))
    fits = values.list.len() == width
    if not fits.all():
        loose = (lines["text"] + ",").str.extract_all(_LOOSE_VALUE)
        loose = loose.list.eval(pl.element().str.strip_suffix(",").str.strip_chars())
        values = values.zip_with(fits | (loose.list.len() != width), loose)
        fits = values.list.len() == width
    problems = [
        None if count == width else f"{name}, line {number}: {misfit(count, width)}"
        for number, count in zip(lines["number"], values.list.len(), strict=True)
    ]
    rows = values.zip_with(fits, values.clear(len(values)))
    cells = [_unquoted_cells(rows.list.get(at).alias(column)) for at, column in enumerate(columns)]
    return with_problems(pl.DataFrame(cells), problems)


def _unquoted_cells(cells: pl.Series) -> pl.Series:
    cells = cells.replace(["?", ""], [None, None])
    quoted = cells.filter(cells.str.contains(f"^(?:{_QUOTED})$")).unique().to_list()
    return cells.replace(quoted, list(map(_unquoted, quoted))) if quoted else cells


def _unquoted(value: str) -> str:
    def character(escape: re.Match[str]) -> str:
        code = escape[1]
        if code[0] in "01234567":
            return chr(int(code, 8))
        return chr(int(code[1:], 16)) if len(code) > 1 else _CONTROLS.get(code, code)

    if not re.fullmatch(_QUOTED, value):
        return value
    # Java writes a character past U+FFFF as two escapes.
    text = _ESCAPE.sub(character, value[1:-1])
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


FORMAT = Format("arff", recognises, read)
