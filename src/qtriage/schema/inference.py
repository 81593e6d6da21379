"""From labelled cells to a schema: a pure function of the set of rows."""

from collections.abc import Collection, Mapping
from typing import NamedTuple, get_args

import polars as pl

from qtriage.errors import DataError, SettingsError
from qtriage.readers.names import require_names
from qtriage.readers.table import Kind
from qtriage.schema.columns import Schema
from qtriage.schema.conform import assemble, compact
from qtriage.schema.identifiers import TIMESTAMP, counts_from_start, identifier_reason
from qtriage.schema.kinds import Column, as_flags, infer_column
from qtriage.schema.label_leaks import BY_VALUES_ALONE, LabelLeakGuard
from qtriage.schema.meanings import unwrapped
from qtriage.schema.number_lists import find_shape
from qtriage.schema.number_style import Marks, NumberStyle, settle_marks, with_plain_numbers
from qtriage.schema.parallel import map_columns

ON_REQUEST = "dropped on request"
NESTED = "nested records"


class Inferred(NamedTuple):
    """A schema, with the rows conformed to it and the count of unreadable cells by column."""

    schema: Schema
    features: pl.DataFrame
    bad_cells: dict[str, int]
    marks: Marks = {}  # noqa: RUF012
    """The columns whose numbers had decimal commas or groups."""


class _Finding(NamedTuple):
    column: Column | None
    reason: str | None = None
    """Why the column is no feature."""


def infer_schema(
    cells: pl.DataFrame,
    labels: pl.Series | None,
    *,
    kinds: Mapping[str, Kind] | None = None,
    keep: Collection[str] = (),
    drop: Collection[str] | Mapping[str, str] = (),
    guard: bool = True,
    separator: str | None = None,
) -> Inferred:
    """Decide what each column is and conform the rows, parsing each cell once.

    `kinds` fixes the kinds of some columns. `keep` shields columns from the leak guard, and
    `guard=False` all of them. `drop` names columns to leave out, or maps them to their reasons.
    `separator` is that of the CSV file that the cells are from.
    """
    names = cells.columns
    kinds = kinds or {}
    if unknown := [kind for kind in kinds.values() if kind not in get_args(Kind)]:
        raise SettingsError(f"A column's kind is number, category or calls, not {unknown[0]!r}.")
    fixed = dict(zip(require_names(kinds, names, "typed"), kinds.values(), strict=True))
    kept = set(require_names(keep, names, "kept"))
    reasons = drop if isinstance(drop, Mapping) else dict.fromkeys(drop, ON_REQUEST)
    unwanted = dict(zip(require_names(reasons, names, "dropped"), reasons.values(), strict=True))
    calls = [name for name, kind in fixed.items() if kind == "calls"]
    flags = {
        name: column
        for name, column in zip(names, map_columns(as_flags, cells.get_columns()), strict=True)
        if column and fixed.get(name, "number") == "number"
    }
    marks = settle_marks(cells, separator, skip=[*unwanted, *calls, *flags])
    plain = with_plain_numbers(cells, marks)
    label_leaks = LabelLeakGuard(labels) if guard and labels is not None else None
    inner = dict(zip(names, unwrapped(names), strict=True))
    guarded = set(names) - kept - unwanted.keys() if guard else set()

    def examine(cells: pl.Series) -> _Finding:
        name = cells.name
        if name in unwanted:
            return _Finding(None, unwanted[name])
        if holds_records(cells.dtype) and fixed.get(name) != "sparse":
            return _Finding(None, NESTED)
        column = flags.get(name) or infer_column(cells, inner[name], fixed.get(name))
        if name not in guarded or column.kind == "sparse":
            return _Finding(compact(column))
        if reason := identifier_reason(column, cells, inner[name]):
            return _Finding(column if reason == TIMESTAMP else None, reason)
        column = compact(column)
        return _Finding(column, label_leaks.reason(column, inner[name]) if label_leaks else None)

    found = dict(zip(names, map_columns(examine, plain.get_columns()), strict=True))
    numbers = {
        name: column.values
        for name, (column, _) in found.items()
        if name in guarded and column and column.values.dtype.is_numeric()
    }
    times = [numbers.pop(name) for name in list(numbers) if found[name].reason == TIMESTAMP]
    joint = {
        name: TIMESTAMP for name in numbers if times and counts_from_start(numbers[name], times)
    }
    if label_leaks:
        hot = label_leaks.one_hot_reasons({inner[name]: numbers[name] for name in numbers})
        joint |= {name: hot[inner[name]] for name in numbers if inner[name] in hot}
    dropped = {name: why for name in names if (why := joint.get(name, found[name].reason))}
    columns = [column for name, (column, _) in found.items() if column and name not in dropped]
    if not columns:
        # With nothing else to learn from, a perfect predictor is the feature that the user means.
        if perfect := [name for name, reason in dropped.items() if reason in BY_VALUES_ALONE]:
            return infer_schema(
                cells, labels, kinds=kinds, keep=perfect, drop=drop, separator=separator
            )
        listed = "".join(f" {name!r}: {reason}." for name, reason in list(dropped.items())[:10])
        raise DataError(f"No column is left to learn from.{listed}")
    style = NumberStyle.of([column.values for column in columns], plain, marks, separator, flags)
    schema = _schema(columns, dropped, style)
    features, bad_cells = assemble(columns, schema.lists)
    # Rows are gathered several times as quickly from one chunk.
    return Inferred(schema, features.rechunk(), bad_cells, marks)


def _schema(columns: list[Column], dropped: dict[str, str], style: NumberStyle) -> Schema:
    kinds: dict[str, Kind] = {}
    lists = {}
    for column in columns:
        features = [name := column.values.name]
        if column.holds_number_lists:
            lists[name] = find_shape(column.values)
            features = lists[name].features(name)
        if taken := [feature for feature in features if feature in kinds]:
            raise DataError(
                f"{taken[0]!r} is both a column and a part of a list. Drop one of them."
            )
        kinds |= dict.fromkeys(features, column.kind)
    units = {column.values.name: column.unit for column in columns if column.unit}
    return Schema(kinds, dropped, lists, units, style)


def holds_records(dtype: pl.DataType) -> bool:
    if isinstance(dtype, pl.List | pl.Array):
        return dtype.inner.is_nested()
    return isinstance(dtype, pl.Struct | pl.Object)
