"""Weka's ARFF, dense form. The last attribute is the class, by Weka's convention."""

import re
from collections.abc import Iterator
from itertools import chain

from qtriage.errors import DataError
from qtriage.readers import limits
from qtriage.readers.names import header_names
from qtriage.readers.options import ReadOptions
from qtriage.readers.protocol import Format
from qtriage.readers.rows import RowParser
from qtriage.readers.source import Source
from qtriage.readers.table import Kind, Table

_DATA = re.compile(rb"^[ \t]*@data[ \t]*$\n?", re.IGNORECASE | re.MULTILINE)
_ATTRIBUTE = re.compile(
    r"""^[ \t]*@attribute\s+(?:'(.*?)'|"(.*?)"|([^\s{]+))\s*(\S)""", re.IGNORECASE | re.MULTILINE
)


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
    if body.lstrip().startswith(b"{"):
        raise DataError(f"{source.name}: sparse ARFF is not read. Save it in the dense form")
    limits.check_columns(source.name, len(attributes))
    columns = header_names("".join(parts[:3]) for parts in attributes)
    kinds: dict[str, Kind] = {
        name: "category" for name, parts in zip(columns, attributes, strict=True) if parts[3] == "{"
    }
    quote = '"' if b'"' in body and b"'" not in body else "'"
    parser = RowParser(
        source.name, columns, ",", quote, unset=["?"], comment="%", line=header.count(b"\n")
    )
    for frame in parser.frames(chain([body], blocks)):
        yield Table(frame, "arff", columns[-1], (columns[-1],), kinds=kinds)


FORMAT = Format("arff", recognises, read)
