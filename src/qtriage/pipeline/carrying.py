"""The cells that go along with a verdict, so that an analyst can find its row and act on it."""

from collections.abc import Sequence

import polars as pl

from qtriage.data.keys import has_optional_keys
from qtriage.data.roles import find_id
from qtriage.models.model import Model
from qtriage.readers import ReadOptions, Table
from qtriage.readers.flows import flow_columns
from qtriage.readers.host_names import NAME
from qtriage.readers.names import match_names, require_names


def id_column(
    table: Table, model: Model, reading: ReadOptions, is_live: bool = False
) -> str | None:
    if is_live and has_optional_keys(table):
        return reading.id or model.origin.id or find_id(table, None)
    return find_id(table, reading.id, model.origin.id)


def carried_columns(
    table: Table, model: Model, reading: ReadOptions, is_live: bool = False
) -> list[str]:
    """The id, the format's and the model's columns, what a flow is for, and those asked for."""
    origin, columns = model.origin, table.cells.columns
    if is_live and has_optional_keys(table):  # Later lines may have what the first ones lack.
        remembered = list(origin.carried)
        columns = list(dict.fromkeys([*columns, *remembered, *model.schema.columns]))
    else:
        remembered = list(match_names(origin.carried, columns).values())
    usual = [
        id_column(table, model, reading, is_live),
        *table.carried,
        *remembered,
        *_flow_columns(columns),
    ]
    usual.sort(key=lambda name: table.sensor is not None and name == NAME)
    if not has_optional_keys(table):
        require_names(reading.carry, columns, "--carry")
    found = match_names(reading.carry, columns)
    asked = [found.get(name, name) for name in reading.carry]
    return list(dict.fromkeys(filter(None, [*usual, *asked])))


def _flow_columns(columns: Sequence[str]) -> list[str | None]:
    fields = dict(flow_columns(tuple(columns)))
    if not {"source", "destination"} <= fields.keys():
        return []
    return [fields.get(name) for name in ("source", "destination", "port", "protocol", "service")]


def carried_cells(cells: pl.DataFrame, carried: Sequence[str]) -> list[pl.Series]:
    """A column that these cells lack is blank."""
    found = match_names(carried, cells.columns)
    blank = pl.Series(dtype=pl.String).extend_constant(None, cells.height)
    return [cells[found[name]] if name in found else blank for name in carried]
