"""Any rows to the columns and types that a model was trained on."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import polars as pl

from qtriage.readers.names import require_names
from qtriage.readers.table import Kind
from qtriage.schema.cells import to_categories
from qtriage.schema.columns import Schema
from qtriage.schema.kinds import Column, as_flags, cast_column, in_unit
from qtriage.schema.meanings import is_duration
from qtriage.schema.number_lists import ListShape, spread
from qtriage.schema.number_style import MARKS, NumberStyle, plain, settle_marks, with_plain_numbers
from qtriage.schema.parallel import map_columns
from qtriage.schema.units import Unit


class Conformed(NamedTuple):
    """Features, and for each numeric column that had any, the cells that were not numbers."""

    features: pl.DataFrame
    bad_cells: dict[str, int]


def conform(cells: pl.DataFrame, schema: Schema, separator: str | None = None) -> pl.DataFrame:
    """The features in the schema's order, as Float32, String or List(String)."""
    return conform_counting(cells, schema, separator).features


def conform_counting(
    cells: pl.DataFrame, schema: Schema, separator: str | None = None
) -> Conformed:
    """As `conform`, and count the cells that became missing because they were unreadable."""
    wanted = schema.columns
    if schema.lists and schema.kinds.keys() <= set(cells.columns):
        wanted = schema.kinds  # The lists have been spread already.
    found = require_names(wanted, cells.columns, "feature")
    columns = [
        cells.get_column(column) if column == name else cells.get_column(column).alias(name)
        for name, column in zip(wanted, found, strict=True)
    ]
    if schema.numbers is None:
        features = pl.DataFrame(columns)
        calls = [name for name, kind in wanted.items() if kind == "calls"]
        marks = settle_marks(features, separator, skip=calls)
        columns = with_plain_numbers(features, marks).get_columns()
    style = schema.numbers or NumberStyle()

    def cast(cells: pl.Series) -> Column:
        name = cells.name
        kind, lists = wanted[name], name in schema.lists
        if kind == "number" and not lists and (flags := as_flags(cells)):
            return flags
        if name in style.whole and cells.dtype == pl.String:
            column = _in_style(cells, kind, style.mark(name, separator))
        else:
            column = cast_column(cells, kind, lists=lists)
        if column.bad_cells and (unit := _unit(name, schema)):
            column = in_unit(cells, column, unit)
        return compact(column)

    return assemble(map_columns(cast, columns), schema.lists)


def _in_style(cells: pl.Series, kind: Kind, mark: str | None) -> Column:
    """Most columns hold plain numbers alone, and are spared the rewriting."""
    if kind == "category":
        return Column(kind, to_categories(cells, partial(plain, grouping=mark)))
    if mark != ".":
        column = cast_column(cells, kind)
        if not column.bad_cells:
            return column
    elif not cells.str.contains_any(MARKS).any():
        return cast_column(cells, kind)
    return cast_column(plain(cells, mark), kind)


def _unit(name: str, schema: Schema) -> Unit | None:
    """Any count may be scaled. A duration that was a plain number may not have been in seconds."""
    if schema.units is None or name in schema.lists:
        return None
    return schema.units.get(name, None if is_duration(name) else "count")


def compact(column: Column) -> Column:
    if column.kind != "number" or column.values.dtype in (pl.Float32, pl.List):
        return column
    # No number can overflow a float, and the check for that takes longer than the cast.
    return column._replace(values=column.values.cast(pl.Float32, wrap_numerical=True))


def assemble(columns: list[Column], lists: Mapping[str, ListShape]) -> Conformed:
    features, bad_cells = [], {}
    for column in columns:
        name = column.values.name
        parts, misfits = (
            spread(column.values, lists[name]) if name in lists else ([column.values], 0)
        )
        features += parts
        if column.bad_cells or misfits:
            bad_cells[name] = max(column.bad_cells, misfits)
    return Conformed(pl.DataFrame(features), bad_cells)
