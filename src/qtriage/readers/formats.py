"""Which format a file has, from its content, and which module reads it."""

from importlib import import_module

from qtriage.errors import DataError, SettingsError
from qtriage.readers.options import ReadOptions
from qtriage.readers.protocol import Format
from qtriage.readers.source import Source

_MODULES = "parquet xlsx executable suricata zeek reports json_lines arff traces delimited".split()
REGISTRY: list[Format] = [import_module(f"qtriage.readers.{name}").FORMAT for name in _MODULES]
"""The first to recognise a file reads it: binary before text, and particular before general."""
FORMATS = tuple(sorted(name for format in REGISTRY for name in (format.name, *format.aliases)))
TABLE_READERS = {format.name: format.tables for format in REGISTRY}
_CAPTURE_MAGICS = (b"\xd4\xc3\xb2\xa1", b"\xa1\xb2\xc3\xd4", b"\x4d\x3c\xb2\xa1", b"\n\r\r\n")


def format_named(name: str) -> Format:
    for format in REGISTRY:
        if name in (format.name, *format.aliases):
            return format
    raise SettingsError(f"unknown format {name!r}; choose from {', '.join(FORMATS)}")


def recognise(source: Source, options: ReadOptions) -> Format:
    if options.format:
        return format_named(options.format)
    if source.start().startswith(_CAPTURE_MAGICS):
        raise DataError(f"{source.name}: is a packet capture. Run Zeek or Suricata on it first")
    return next(format for format in REGISTRY if format.recognises(source, options))
