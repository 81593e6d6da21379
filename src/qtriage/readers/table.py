"""The one kind of table that every reader yields."""

from dataclasses import dataclass, field, replace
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
    label_columns: tuple[str, ...] = ()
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
    header: bool = True
    """False where a column exists only because some row has it, as with the keys of JSON."""
    label_map: dict[str, str | None] = field(default_factory=dict)
    """The new name that each class was given, by its old one in lower case."""

    def renamed(self, names: dict[str, str]) -> "Table":
        """The same table and roles under other column names."""

        def new(name: str) -> str:
            return names.get(name, name)

        cells = self.cells.clone()
        cells.columns = list(map(new, cells.columns))
        return replace(
            self,
            cells=cells,
            target=self.target and new(self.target),
            label_columns=tuple(map(new, self.label_columns)),
            id=self.id and new(self.id),
            carried=tuple(map(new, self.carried)),
            excluded={new(name): reason for name, reason in self.excluded.items()},
            kinds={new(name): kind for name, kind in self.kinds.items()},
        )

    def closing(self, note: str) -> "Table":
        """A last batch without rows, for a note that only the whole input could give."""
        return replace(self, cells=self.cells.clear().drop(PROBLEM, strict=False), notes=(note,))
