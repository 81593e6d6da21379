"""Which format a file has, from its content, and which module reads it."""

from importlib import import_module

from qtriage.errors import DataError, SettingsError
from qtriage.readers import delimited
from qtriage.readers.header import SAMPLE_LINES, sample_lines
from qtriage.readers.options import ReadOptions
from qtriage.readers.protocol import Format
from qtriage.readers.source import Source

_MODULES = "parquet xlsx executable suricata zeek reports json_lines arff traces delimited".split()
REGISTRY: list[Format] = [import_module(f"qtriage.readers.{name}").FORMAT for name in _MODULES]
"""The first to recognise a file reads it: binary before text, and particular before general."""
FORMATS = tuple(sorted(name for format in REGISTRY for name in (format.name, *format.aliases)))
SAMPLE_FORMATS = {format.name for format in REGISTRY if format.samples}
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
    while True:
        format = next(format for format in REGISTRY if format.recognises(source, options))
        if not (source.live and _is_open(format, source, options) and source.wait_for_more()):
            return format


def _is_open(format: Format, source: Source, options: ReadOptions) -> bool:
    """Whether a stream's lines so far could be stray ones, above records of another format."""
    if format.name not in ("report", "traces", "csv"):
        return False
    if len(sample_lines(source.head())) == SAMPLE_LINES:
        return False
    first = source.head().lstrip().partition(b"\n")[0].rstrip()
    if first.startswith(b"{") or first.endswith(b"}"):
        return True
    if format.name == "traces":
        return bool(options.features) and "calls" not in options.features.values()
    return not delimited.has_begun(source, options)
