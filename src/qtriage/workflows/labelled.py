"""A table sorted into labels, ids and the columns that may become features."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from qtriage.errors import DataError, SettingsError
from qtriage.models.origin import Origin
from qtriage.readers import PROBLEM, Paths, ReadOptions, Table, read_table
from qtriage.readers.names import name_key
from qtriage.readers.table import Kind
from qtriage.schema.identifiers import ID, is_named_id
from qtriage.schema.inference import ON_REQUEST, Inferred, infer_schema
from qtriage.schema.label_leaks import OTHER_LABEL
from qtriage.schema.labels import class_counts, clean_labels
from qtriage.schema.names import match_names, require_names
from qtriage.workflows.wording import counted, listed

CARRIED_BY_FORMAT = "carried to the output"
_USUAL_TARGETS = ("label", "labels", "class", "target")


@dataclass(frozen=True)
class ColumnChoice:
    """The user's word on which columns are features."""

    drop: Sequence[str] = ()
    keep: Sequence[str] = ()


@dataclass(frozen=True)
class Rows:
    """Readable rows with their cells as they were read, the label column apart."""

    cells: pl.DataFrame
    labels: pl.Series
    """Cleaned. Null where a row has no label."""
    source: Origin = field(default_factory=Origin)
    kinds: dict[str, Kind] = field(default_factory=dict)
    keep: tuple[str, ...] = ()
    drop: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    left_out: int = 0
    """How many rows of the files are not here. The notes say why."""
    typed: pl.Series | None = None
    """The labels before cleaning."""
    header: bool = True
    options: tuple[str, ...] = ()
    """Those of the reading options that shaped these rows."""
    weights: NDArray[np.float64] | None = None
    """Where these are a sample, how many rows of the files each stands for."""

    @property
    def ids(self) -> pl.Series | None:
        return None if self.source.id is None else self.cells[self.source.id].cast(pl.String)

    def take(self, rows: NDArray[np.intp]) -> "Rows":
        typed = None if self.typed is None else self.typed.gather(rows)
        weights = None if self.weights is None else self.weights[rows]
        labels = self.labels.gather(rows)
        return replace(self, cells=self.cells[rows], labels=labels, typed=typed, weights=weights)

    def without(self, unwanted: pl.Series, cause: str) -> "Rows":
        """Leave rows out, with a note of how many and why."""
        count = round(
            float(np.sum(unwanted.to_numpy() * (1 if self.weights is None else self.weights)))
        )
        if not count:
            return self
        notes = *self.notes, f"Left out {counted(count, 'row')} {cause}."
        rest = self.take(np.flatnonzero(~unwanted))
        return replace(rest, notes=notes, left_out=self.left_out + count)

    def labelled(self) -> "Rows":
        return self.without(self.labels.is_null(), "with no label")

    def infer_schema(self) -> Inferred:
        """Infer the schema, leak guard included, and conform the cells to it."""
        labels = self.labels if self.labels.count() else None
        return infer_schema(self.cells, labels, kinds=self.kinds, keep=self.keep, drop=self.drop)


def read_rows(paths: Paths, reading: ReadOptions, choice: ColumnChoice) -> Rows:
    """Read files that may or may not have labels."""
    return sort_columns(read_table(paths, reading), reading, choice)


def read_training_rows(paths: Paths, reading: ReadOptions, choice: ColumnChoice) -> Rows:
    """Read the labelled rows of files that have two classes or more."""
    return training_rows(read_rows(paths, reading, choice))


def training_rows(rows: Rows) -> Rows:
    target = rows.source.target
    if target is None:
        columns = rows.cells.columns
        raise DataError(
            "Name the label column with --target, or give a file of labels with --labels. "
            f"The last columns are {listed(columns[-8:])}."
        )
    classes = list(class_counts(rows.labels))
    if not classes:
        raise DataError(f"No row has a label in the column {target!r}.")
    if len(classes) == 1:
        raise DataError(
            f"The column {target!r} holds one class, {classes[0]!r}. Training needs two or more."
        )
    if len(classes) > max(50, rows.labels.count() // 2):
        raise DataError(
            f"The column {target!r} holds {len(classes):,} different values in "
            f"{rows.labels.count():,} rows, so it is not a column of classes."
        )
    return rows.labelled()


def sort_columns(table: Table, reading: ReadOptions, choice: ColumnChoice) -> Rows:
    """Give each column its role, from the user's options first and then from the format."""
    cells, problems = _readable(table)
    names = cells.columns
    target = find_target(table, reading.target)
    id_column = find_id(table, reading.id)
    keep = require_names(choice.keep, names, "--keep")
    unwanted = require_names(choice.drop, names, "--drop")
    if target is not None and target in (*keep, *unwanted, reading.id and id_column):
        raise SettingsError(f"The column {target!r} is the label, so it can have no other role.")
    if both := set(keep) & set(unwanted):
        raise SettingsError(f"The column {min(both)!r} is both kept and dropped.")
    if id_column == target:
        id_column = None
    reasons = {
        **dict.fromkeys(table.carried, CARRIED_BY_FORMAT),
        **table.excluded,
        **dict.fromkeys(table.label_columns, OTHER_LABEL),
        **({id_column: ID} if id_column else {}),
        **dict.fromkeys(unwanted, ON_REQUEST),
    }
    others = set(names) - {target}
    labels, notes = clean_labels(cells[target] if target else pl.Series([None] * len(cells)))
    carried = tuple(name for name in table.carried if name in others)
    return Rows(
        pl.DataFrame([column for column in cells if column.name != target], height=len(cells)),
        labels,
        Origin(
            table.format,
            target,
            id_column,
            carried,
            table.sensor,
            dict(sorted(table.label_map.items())),
        ),
        {name: kind for name, kind in table.kinds.items() if name in others},
        tuple(keep),
        {name: why for name, why in reasons.items() if name in others and name not in keep},
        (*table.notes, *problems, *notes),
        len(problems),
        cells[target].cast(pl.String) if target else None,
        table.header,
        shaping_options(reading),
    )


def shaping_options(reading: ReadOptions) -> tuple[str, ...]:
    """Those given, of the options without which the same files would give other rows."""
    names = ("label_map", "meta", "names", "verdicts")
    return tuple(name.replace("_", "-") for name in names if getattr(reading, name))


def find_target(table: Table, asked: str | None, remembered: str | None = None) -> str | None:
    """The user's label column, or the model's, or the format's, or the only one so named."""
    if column := _named_column(table.cells, "label", asked, remembered, table.target):
        return column
    usual = [name for name in table.cells.columns if name_key(name) in _USUAL_TARGETS]
    return usual[0] if len(usual) == 1 else None


def find_id(table: Table, asked: str | None, remembered: str | None = None) -> str | None:
    """The user's id column, or the model's, or the format's, or the first one so named."""
    column = _named_column(table.cells, "id", asked, remembered, table.id)
    plain = (name for name, dtype in table.cells.schema.items() if not dtype.is_nested())
    return column or next(filter(is_named_id, plain), None)


def plain_column(cells: pl.DataFrame, name: str, role: str) -> str:
    """The column that the user means, which must have one value a row."""
    (column,) = require_names([name], cells.columns, role)
    if cells[column].dtype.is_nested():
        raise DataError(f"The {role} column {column!r} holds lists or records, not single values.")
    return column


def _named_column(
    cells: pl.DataFrame, role: str, asked: str | None, *known: str | None
) -> str | None:
    if asked is not None:
        return plain_column(cells, asked, role)
    found = (match_names([name], cells.columns).get(name) for name in known if name)
    return next(filter(None, found), None)


def _readable(table: Table) -> tuple[pl.DataFrame, list[str]]:
    cells = table.cells
    if not cells.height:
        raise DataError("The data has no rows.")
    if PROBLEM not in cells.columns:
        return cells, []
    problems = cells[PROBLEM].drop_nulls().to_list()
    if len(problems) == cells.height:
        raise DataError(f"No row could be read. {problems[0]}")
    sound = cells.filter(cells[PROBLEM].is_null()) if problems else cells
    return sound.drop(PROBLEM), [f"Left out as unreadable: {problem}" for problem in problems]
