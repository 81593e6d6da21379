"""From labelled cells to a schema: a pure function of the set of rows."""

from collections.abc import Collection, Mapping
from typing import NamedTuple, get_args

import polars as pl

from qtriage.errors import DataError, SettingsError
from qtriage.readers.names import require_names
from qtriage.readers.table import Kind
from qtriage.schema.columns import Schema
from qtriage.schema.conform import assemble, compact
from qtriage.schema.identifiers import identifier_reason
from qtriage.schema.kinds import Column, cast_column, infer_column
from qtriage.schema.label_leaks import RECODED, LabelLeakGuard
from qtriage.schema.parallel import map_columns

ON_REQUEST = "dropped on request"
NESTED = "nested records"


class Inferred(NamedTuple):
    """A schema, with the rows conformed to it and the count of unreadable cells by column."""

    schema: Schema
    features: pl.DataFrame
    bad_cells: dict[str, int]


def infer_schema(
    cells: pl.DataFrame,
    labels: pl.Series | None,
    *,
    kinds: Mapping[str, Kind] | None = None,
    keep: Collection[str] = (),
    drop: Collection[str] | Mapping[str, str] = (),
    guard: bool = True,
) -> Inferred:
    """Decide what each column is and conform the rows, parsing each cell once.

    `kinds` fixes the kinds of some columns. `keep` shields columns from the leak guard, and
    `guard=False` all of them. `drop` names columns to leave out, or maps them to their reasons.
    """
    names = cells.columns
    kinds = kinds or {}
    if unknown := [kind for kind in kinds.values() if kind not in get_args(Kind)]:
        raise SettingsError(f"A column's kind is number, category or calls, not {unknown[0]!r}.")
    fixed = dict(zip(require_names(kinds, names, "typed"), kinds.values(), strict=True))
    kept = set(require_names(keep, names, "kept"))
    reasons = drop if isinstance(drop, Mapping) else dict.fromkeys(drop, ON_REQUEST)
    unwanted = dict(zip(require_names(reasons, names, "dropped"), reasons.values(), strict=True))
    label_leaks = LabelLeakGuard(labels) if guard and labels is not None else None

    def examine(cells: pl.Series) -> Column | str:
        """The column as a feature, or the reason why it is none."""
        name = cells.name
        if name in unwanted:
            return unwanted[name]
        if holds_records(cells.dtype) and fixed.get(name) != "sparse":
            return NESTED
        column = cast_column(cells, fixed[name]) if name in fixed else infer_column(cells)
        guarded = guard and name not in kept
        if guarded and (reason := identifier_reason(column, cells.dtype)):
            return reason
        column = compact(column)
        return (label_leaks.reason(column) if guarded and label_leaks else None) or column

    found = dict(zip(names, map_columns(examine, cells.get_columns()), strict=True))
    columns = {name: column for name, column in found.items() if isinstance(column, Column)}
    dropped = {name: reason for name, reason in found.items() if isinstance(reason, str)}
    if not columns:
        # With nothing else to learn from, a perfect predictor is the feature that the user means.
        if perfect := [name for name, reason in dropped.items() if reason == RECODED]:
            return infer_schema(cells, labels, kinds=kinds, keep=perfect, drop=drop)
        listed = "".join(f" {name!r}: {reason}." for name, reason in list(dropped.items())[:10])
        raise DataError(f"No column is left to learn from.{listed}")
    schema = Schema({column.values.name: column.kind for column in columns.values()}, dropped)
    return Inferred(schema, *assemble(list(columns.values())))


def holds_records(dtype: pl.DataType) -> bool:
    if isinstance(dtype, pl.List | pl.Array):
        return dtype.inner.is_nested()
    return isinstance(dtype, pl.Struct | pl.Object)
