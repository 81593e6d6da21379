"""Any rows to the columns and types that a model was trained on."""

from typing import NamedTuple

import polars as pl

from qtriage.readers.names import require_names
from qtriage.schema.columns import Schema
from qtriage.schema.kinds import Column, cast_column
from qtriage.schema.parallel import map_columns


class Conformed(NamedTuple):
    """Features, and for each numeric column that had any, the cells that were not numbers."""

    features: pl.DataFrame
    bad_cells: dict[str, int]


def conform(cells: pl.DataFrame, schema: Schema) -> pl.DataFrame:
    """The features in the schema's order, as Float32, String or List(String)."""
    return conform_counting(cells, schema).features


def conform_counting(cells: pl.DataFrame, schema: Schema) -> Conformed:
    """As `conform`, and count the cells that became missing because they were unreadable."""
    found = require_names(schema.kinds, cells.columns, "feature")
    columns = [
        cells.get_column(column).alias(name)
        for name, column in zip(schema.kinds, found, strict=True)
    ]
    return assemble(
        map_columns(lambda cells: compact(cast_column(cells, schema.kinds[cells.name])), columns)
    )


def compact(column: Column) -> Column:
    if column.kind != "number":
        return column
    return Column(column.kind, column.values.cast(pl.Float32), column.bad_cells)


def assemble(columns: list[Column]) -> Conformed:
    return Conformed(
        pl.DataFrame([column.values for column in columns]),
        {column.values.name: column.bad_cells for column in columns if column.bad_cells},
    )
