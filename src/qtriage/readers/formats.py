"""Which format a file has, from its content, and which module reads it."""

from collections.abc import Callable, Iterator

from qtriage.errors import DataError
from qtriage.readers import (
    arff,
    delimited,
    executable,
    json_lines,
    parquet,
    reports,
    suricata,
    traces,
    xlsx,
    zeek,
)
from qtriage.readers.options import ReadOptions
from qtriage.readers.source import Source
from qtriage.readers.table import Table
from qtriage.readers.walk import ZIP_MAGIC

TABLE_READERS: dict[str, Callable[[Source, ReadOptions], Iterator[Table]]] = {
    "csv": delimited.read,
    "parquet": parquet.read,
    "xlsx": xlsx.read,
    "arff": arff.read,
    "jsonl": json_lines.read,
    "zeek": zeek.read,
    "suricata": suricata.read,
    "traces": traces.read,
}
FORMATS = (*TABLE_READERS, "report", *reports.SANDBOXES, "pe")
_OLD_EXCEL_MAGIC = b"\xd0\xcf\x11\xe0"
_CAPTURE_MAGICS = (b"\xd4\xc3\xb2\xa1", b"\xa1\xb2\xc3\xd4", b"\x4d\x3c\xb2\xa1", b"\n\r\r\n")


def recognise(source: Source, options: ReadOptions) -> str:
    if options.format:
        return options.format
    start = source.start()
    if start.startswith(parquet.MAGIC + b"\x15"):
        return "parquet"
    if start.startswith((ZIP_MAGIC, _OLD_EXCEL_MAGIC)):
        return "xlsx"
    if executable.recognises(start):
        return "pe"
    if start.startswith(_CAPTURE_MAGICS):
        raise DataError(f"{source.name}: is a packet capture. Run Zeek or Suricata on it first")
    return _recognise_text(source, options)


def _recognise_text(source: Source, options: ReadOptions) -> str:
    head = source.head()
    if not head or head.isspace():
        raise DataError(f"{source.name}: the file is empty")
    records = json_lines.first_keys(head)
    if any(map(suricata.recognises, records)):
        return "suricata"
    if zeek.recognises_tsv(head) or any(map(zeek.recognises_json, records)):
        return "zeek"
    if reports.recognises(head, records):
        return "report"
    if records:
        return "jsonl"
    if arff.recognises(head):
        return "arff"
    return "traces" if traces.recognises(source, options) else "csv"


def is_sample(source: Source, format: str) -> bool:
    """Whether the whole file makes one row."""
    return traces.is_one_sample(source) if format == "traces" else format not in TABLE_READERS
