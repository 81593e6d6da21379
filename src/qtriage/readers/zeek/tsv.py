"""Zeek's own text format, in which `#` lines name the columns and markers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import polars as pl

from qtriage.errors import DataError
from qtriage.readers.names import header_names
from qtriage.readers.rows import RowParser
from qtriage.readers.source import Source
from qtriage.readers.table import PROBLEM
from qtriage.readers.zeek.conn import FIELDS

_DEFAULT_FIELDS = {
    20: [name for name in FIELDS if name != "local_resp"],
    21: FIELDS,
    22: [*FIELDS, "ip_proto"],
}
_HEADER = re.compile(rb"^[ \t]*#(separator |fields\s+(\S+\s+)*?ts\s)", re.MULTILINE)
_DIRECTIVE = re.compile(rb"(#(?:[a-z# ].*)?)(?:\n|$)")
_BARE_ROW = re.compile(
    rb"(?:[^\n]*\n)??(\d+\.\d+\t\w+\t[\da-f.:]+\t\d+\t[\da-f.:]+\t\d+\t[a-z_]+\t.*)"
)
"""In the first line or, since that may be cut, the second."""
_ESCAPE = re.compile(rb"\\x([0-9a-fA-F]{2})|\\(\\)")


def has_header(head: bytes) -> bool:
    return _HEADER.search(head[:4096]) is not None


def starts_with_a_connection(head: bytes) -> bool:
    return _BARE_ROW.match(head) is not None


def frames(source: Source) -> Iterator[pl.DataFrame]:
    """The rows under each header, whichever log's it is."""
    return _Log(source.name).frames(source)


@dataclass
class _Log:
    """What the `#` lines have said so far. Each header of a concatenated log says it anew."""

    name: str
    separator: str = "\t"
    markers: dict[str, str] = field(default_factory=lambda: {"unset": "-", "empty": "(empty)"})
    fields: list[str] = field(default_factory=list)
    spaced: bool = False
    line: int = 0

    def frames(self, source: Source) -> Iterator[pl.DataFrame]:
        for block in source.blocks():
            start = 0
            for directive in _DIRECTIVE.finditer(block) if b"#" in block else ():
                line_start = block.rfind(b"\n", 0, directive.start()) + 1
                if not block[line_start : directive.start()].strip():
                    yield from self._rows(block[start:line_start])
                    self._take(directive[1].decode())
                    start = directive.end()
            yield from self._rows(block[start:])

    def _take(self, directive: str) -> None:
        self.line += 1
        key, _, value = re.sub(r"^(#\w+).", r"\1 ", directive).partition(" ")
        if key == "#separator":
            self.separator = _unescape(value.strip() or value[:1])
            if len(self.separator.encode()) != 1:
                raise DataError(f"{self.name}, line {self.line}: the separator must be one byte")
        elif key in ("#unset_field", "#empty_field"):
            self.markers[key[1:6]] = value.strip()
        elif key == "#fields":
            self.spaced = "   " in value  # IoT-23 joins its labels to the last field with spaces.
            self.fields = header_names(
                value.strip().replace("   ", self.separator).split(self.separator)
            )

    def _rows(self, block: bytes) -> Iterator[pl.DataFrame]:
        if not block or block.isspace():
            self.line += block.count(b"\n")
            return
        self.fields = self.fields or self._default_fields(block)
        if self.spaced:
            block = block.replace(b"   ", self.separator.encode())
        unset = list(self.markers.values())
        parser = RowParser(
            self.name, self.fields, self.separator, None, unset=unset, line=self.line
        )
        frame = parser.parse(block)
        self.line = parser.line
        yield (
            frame.with_columns(map(_unescaped, frame.drop(PROBLEM, strict=False)))
            if b"\\" in block
            else frame
        )

    def _default_fields(self, block: bytes) -> list[str]:
        """`tail -f` starts below the header."""
        lines = block.lstrip(b"\n")
        whole = _BARE_ROW.match(lines)
        width = (whole[1] if whole else lines.partition(b"\n")[0]).count(b"\t") + 1
        if width not in _DEFAULT_FIELDS:
            raise DataError(
                f"{self.name}: has no #fields line, and its {width} fields are not Zeek's default "
                "ones. Start from the top of the log, as `tail -n +1 -f` does"
            )
        return _DEFAULT_FIELDS[width]


def _unescape(cell: str) -> str:
    raw = _ESCAPE.sub(lambda hit: hit[2] or bytes.fromhex(hit[1].decode()), cell.encode())
    return raw.decode(errors="backslashreplace")


def _unescaped(cells: pl.Series) -> pl.Series:
    escaped = cells.filter(cells.str.contains("\\", literal=True)).unique().to_list()
    return cells.replace(escaped, list(map(_unescape, escaped))) if escaped else cells
