"""One module a format, each yielding batches of the same kind of table."""

from qtriage.readers.batches import concatenate, read_batches, read_table
from qtriage.readers.formats import FORMATS
from qtriage.readers.options import ReadOptions
from qtriage.readers.table import PROBLEM, Table
from qtriage.readers.walk import Paths

__all__ = [
    "FORMATS",
    "PROBLEM",
    "Paths",
    "ReadOptions",
    "Table",
    "concatenate",
    "read_batches",
    "read_table",
]
