"""The one kind of table: readers yield it, and `fit` and `score` take it."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import polars as pl

from qtriage.wording import counted

Kind = Literal["number", "category", "calls", "sparse"]

PROBLEM = "__problem__"
"""An optional text column: why a row could not be read. Null for a sound row."""
HASHES = "__hashes__"
"""A sample's hashes, joined by spaces. Side files are matched by them, and then they are gone."""
FILE = "__file__"
"""A text column that is there on request: the file that each row of a table came from."""


@dataclass(frozen=True)
class Table:
    """Rows as they were read, and what their format says of the columns.

    Cells of text formats stay text until the schema has seen all of them. A call list is a
    ``List(String)`` column, or text with the ``calls`` kind.
    """

    cells: pl.DataFrame
    format: str | None = None
    """None for rows that come from Python."""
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
    separator: str | None = None
    """That of a CSV file, which tells what `1,234` is where nothing else does."""
    label_map: dict[str, str | None] = field(default_factory=dict)
    """The new name that each class was given, by its old one in lower case."""

    # Readers leave the rest as it is. `data.roles` and the estimators fill it in.
    labels: pl.Series = field(default_factory=pl.Series)
    """Each row's class, or null. The target column is then no longer among the cells."""
    written_labels: pl.Series | None = None
    """The labels before their spellings were merged."""
    ids: pl.Series | None = None
    weights: np.ndarray | None = None
    sampled: bool = False
    """Whether these are some of the files' rows, and a weight is how many each stands for."""
    keep: tuple[str, ...] = ()
    """Columns that the leak guard must not leave out."""
    guard: bool = True
    left_out: int = 0
    """How many rows of the files are not here. The notes say why."""
    options: tuple[str, ...] = ()
    """The names of the reading options that shaped these rows."""
    inputs: tuple[str, ...] = ()
    """The columns of the X that an estimator was given."""

    @property
    def problems(self) -> pl.Series:
        """Why each row could not be read, or null. It may be empty where all could be."""
        return self.cells.get_column(PROBLEM, default=pl.Series(dtype=pl.String))

    def take(self, rows: np.ndarray) -> "Table":
        """The labelled rows at these row numbers."""
        by_row = ("cells", "labels", "written_labels", "ids", "weights")
        present = {name: value for name in by_row if (value := getattr(self, name)) is not None}
        return replace(self, **{name: value[rows] for name, value in present.items()})

    def without(self, unwanted: pl.Series, cause: str) -> "Table":
        """Leave labelled rows out, with a note of how many and why."""
        if not unwanted.any():
            return self
        mask = unwanted.to_numpy()
        count = round(mask.sum() if self.weights is None else self.weights[mask].sum())
        notes = *self.notes, f"Left out {counted(count, 'row')} {cause}."
        rest = self.take(np.flatnonzero(~mask))
        return replace(rest, notes=notes, left_out=self.left_out + count)

    def labelled(self) -> "Table":
        return self.without(self.labels.is_null(), "with no label")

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
