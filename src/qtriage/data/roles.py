"""Which column of a table is the label, which the id, and which may become features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from qtriage.errors import DataError, SettingsError
from qtriage.readers import PROBLEM, Paths, ReadOptions, Table, read_table
from qtriage.readers.names import match_names, require_names, usual_target
from qtriage.schema.identifiers import ID, can_be_ids, is_named_id
from qtriage.schema.inference import ON_REQUEST, Inferred, infer_schema
from qtriage.schema.label_leaks import OTHER_LABEL
from qtriage.schema.labels import class_counts, clean_labels
from qtriage.wording import listed

CARRIED_BY_FORMAT = "carried to the output"


@dataclass(frozen=True)
class ColumnChoice:
    """The user's word on which columns are features."""

    drop: Sequence[str] = ()
    keep: Sequence[str] = ()

    @classmethod
    def of(cls, drop: Sequence[str], keep: Sequence[str]) -> "ColumnChoice":
        """Python's callers may give one name bare, and pandas' numbers for names."""
        lists = ([names] if np.isscalar(names) else names for names in (drop, keep))
        return cls(*(list(map(str, names)) for names in lists))


def read_with_roles(paths: Paths, reading: ReadOptions, choice: ColumnChoice) -> Table:
    """Read files that may or may not have labels."""
    return assign_roles(read_table(paths, reading), reading, choice)


def read_training_table(paths: Paths, reading: ReadOptions, choice: ColumnChoice) -> Table:
    """Read the labelled rows of files that have two classes or more."""
    return with_several_classes(read_with_roles(paths, reading, choice))


def with_several_classes(table: Table) -> Table:
    table = for_training(table)
    if table.labels.n_unique() == 1:
        raise DataError(
            f"The column {table.target!r} holds one class, {table.labels[0]!r}. Only `train` "
            "takes that: this needs two or more."
        )
    return table


def for_training(table: Table) -> Table:
    target, labels = table.target, table.labels
    if target is None:
        raise DataError(
            "Name the label column with --target, or give --labels or --label-rules. "
            f"The last columns are {listed(table.cells.columns[-8:])}."
        )
    classes = list(class_counts(labels))
    if not classes:
        raise DataError(f"No row has a label in the column {target!r}.")
    if len(classes) > max(50, labels.count() // 2):
        raise DataError(
            f"The column {target!r} holds {len(classes):,} different values in "
            f"{labels.count():,} rows, so it is not a column of classes."
        )
    return table.labelled()


def assign_roles(
    table: Table, reading: ReadOptions, choice: ColumnChoice, classes: Sequence[str] = ()
) -> Table:
    """The readable rows, with each column's role from the user's options or from the format.

    `classes` are those of the model that the rows are for.
    """
    cells, problems = _readable(table)
    target, id_column = find_target(table, reading.target), find_id(table, reading.id)
    keep = require_names(choice.keep, cells.columns, "--keep")
    unwanted = require_names(choice.drop, cells.columns, "--drop")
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
    others = set(cells.columns) - {target}
    labels, notes = clean_labels(
        cells[target] if target else pl.Series([None] * len(cells)), classes
    )
    return replace(
        table,
        cells=pl.DataFrame([each for each in cells if each.name != target], height=len(cells)),
        target=target,
        id=id_column,
        carried=tuple(name for name in table.carried if name in others),
        excluded={n: reason for n, reason in reasons.items() if n in others and n not in keep},
        kinds={name: kind for name, kind in table.kinds.items() if name in others},
        notes=(*table.notes, *problems, *notes),
        labels=labels,
        written_labels=cells[target].cast(pl.String) if target else None,
        ids=cells[id_column] if id_column else None,
        keep=tuple(keep),
        left_out=len(problems),
        options=shaping_options(reading),
    )


def labelled_numbers(as_read: Table, with_roles: Table) -> np.ndarray:
    """For each labelled row, its number among the rows that were read, from 0."""
    cells = as_read.cells
    readable = cells[PROBLEM].is_null() if PROBLEM in cells.columns else np.ones(cells.height)
    return np.flatnonzero(readable).compress(with_roles.labels.is_not_null().to_numpy())


def infer_columns(table: Table) -> Inferred:
    """Infer the schema, leak guard included, and conform the cells to it."""
    return infer_schema(
        table.cells,
        table.labels if table.labels.count() else None,
        kinds=table.kinds,
        keep=table.keep,
        drop=table.excluded,
        guard=table.guard,
        separator=table.separator,
    )


def shaping_options(reading: ReadOptions) -> tuple[str, ...]:
    """Those given, of the options without which the same files would give other rows."""
    names = ("label_map", "meta", "names", "verdicts")
    return tuple(name.replace("_", "-") for name in names if getattr(reading, name))


def find_target(table: Table, asked: str | None, remembered: str | None = None) -> str | None:
    """The user's label column, or the model's, or the format's, or the only one so named."""
    if column := _named_column(table.cells, "label", asked, remembered, table.target):
        return column
    return usual_target(table.cells.columns)


def find_id(table: Table, asked: str | None, remembered: str | None = None) -> str | None:
    """The user's id column, or the model's, or the format's, or the first one so named."""
    column = _named_column(table.cells, "id", asked, remembered, table.id)
    named = filter(is_named_id, table.cells.columns)
    return column or next((name for name in named if can_be_ids(table.cells[name])), None)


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
