"""The import table of a Windows executable. The file is parsed and never run."""

from pathlib import PureWindowsPath
from typing import Any

import polars as pl

from qtriage.errors import DataError
from qtriage.readers.calls import CALLS
from qtriage.readers.options import ReadOptions
from qtriage.readers.protocol import Format, Samples
from qtriage.readers.source import Source, failing_as
from qtriage.readers.table import HASHES

MOST_IMPORTS = 65_536


def is_executable(source: Source) -> bool:
    start = source.start()
    return start.startswith(b"MZ") and b"\0" in start[:64]


def record(source: Source, options: ReadOptions) -> dict[str, Any]:
    import hashlib

    import pefile

    # pefile stops in silence at its own limit, and counts each import in both of its tables.
    pefile.MAX_IMPORT_SYMBOLS = max(pefile.MAX_IMPORT_SYMBOLS, 2 * MOST_IMPORTS)
    content = source.whole()
    with failing_as(source.name):
        image = pefile.PE(data=content, fast_load=True)
        tables = ("IMPORT", "DELAY_IMPORT")
        image.parse_data_directories(
            [pefile.DIRECTORY_ENTRY[f"IMAGE_DIRECTORY_ENTRY_{t}"] for t in tables]
        )
    if any(warning.startswith("Excessive number of imports") for warning in image.get_warnings()):
        raise DataError(f"{source.name}: has more imports than the limit of {MOST_IMPORTS:,}")
    libraries = [entry for t in tables for entry in getattr(image, f"DIRECTORY_ENTRY_{t}", [])]
    declared = image.OPTIONAL_HEADER.DATA_DIRECTORY[1:2]
    if not libraries and declared and declared[0].VirtualAddress:
        raise DataError(f"{source.name}: its import table is damaged or cut off")
    calls = [_name(library.dll, symbol) for library in libraries for symbol in library.imports]
    others = ("md5", "sha1") if options.labels or options.meta else ()
    hashes = (hashlib.new(name, content, usedforsecurity=False).hexdigest() for name in others)
    return {"sha256": hashlib.sha256(content).hexdigest(), HASHES: " ".join(hashes), CALLS: calls}


def _name(library: bytes, symbol: Any) -> str:
    """An ordinal means something only beside its library's name."""
    if symbol.name:
        return str(symbol.name.decode(errors="replace"))
    stem = PureWindowsPath(library.decode(errors="replace")).stem
    return f"{stem.lower().replace('.', '_')}#{symbol.ordinal}"


FORMAT = Format(
    "pe",
    lambda source, options: is_executable(source),
    samples=Samples(record, lambda options: {"sha256": pl.String(), CALLS: pl.List(pl.String)}),
)
