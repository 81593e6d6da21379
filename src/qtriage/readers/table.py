"""The one kind of table that every reader yields."""

from dataclasses import dataclass, field
from typing import Literal

import polars as pl

Kind = Literal["number", "category", "calls", "sparse"]

PROBLEM = "__problem__"
"""An optional text column: why a row could not be read. Null for a sound row."""


@dataclass(frozen=True)
class Table:
    """Rows as they were read, and what their format says of the columns.

    Cells of text formats stay text until the schema has seen all of them. A call list is a
    ``List(String)`` column, or text with the ``calls`` kind.
    """

    cells: pl.DataFrame
    format: str
    target: str | None = None
    """The label column to use when the user names none."""
    labels: tuple[str, ...] = ()
    """Every column known to be a label. None of them is a feature."""
    id: str | None = None
    carried: tuple[str, ...] = ()
    """Columns that are copied to the output, and are features only when the user keeps them."""
    excluded: dict[str, str] = field(default_factory=dict)
    """Other columns that are features only when the user keeps them, each with its reason."""
    kinds: dict[str, Kind] = field(default_factory=dict)
    """Kinds that the format fixes, where the values alone could mislead."""
    sensor: str | None = None
    """The tool that measured the rows, where one tool's fields do not map to another's."""
    notes: tuple[str, ...] = ()
