"""Records, whose keys come and go, under the columns of a model."""

import json
from collections.abc import Mapping
from contextlib import suppress

import polars as pl

from qtriage.readers import Table
from qtriage.readers.calls import split_calls
from qtriage.readers.formats import SAMPLE_FORMATS
from qtriage.readers.json_records import as_text, lists_as_text
from qtriage.readers.names import match_names
from qtriage.readers.table import Kind
from qtriage.schema.columns import Schema


def has_optional_keys(table: Table) -> bool:
    """Whether an absent column means that its values are missing. A sample's are all there."""
    return not table.header and table.format not in SAMPLE_FORMATS


def absent_keys(table: Table, columns: Mapping[str, Kind]) -> list[str]:
    found = match_names(columns, table.cells.columns) if has_optional_keys(table) else columns
    return [name for name in columns if name not in found]


def with_keys(table: Table, schema: Schema) -> pl.DataFrame:
    """The cells with every column of the schema, each the same whatever other records held."""
    cells, columns = table.cells, schema.columns
    if not has_optional_keys(table):
        return cells
    found = match_names(columns, cells.columns)
    blank = pl.Series(dtype=pl.String).clear(cells.height)
    changed = [blank.alias(name) for name in columns if name not in found]
    for name, key in found.items():
        if columns[name] == "calls" and cells[key].dtype == pl.String:
            changed.append(_as_lists(cells[key]))
        elif cells[key].dtype.is_nested() and columns[name] != "calls" and name not in schema.lists:
            changed.append(lists_as_text(cells[key]))
    return cells.with_columns(changed)


def _as_lists(text: pl.Series) -> pl.Series:
    """Beside another record's text, a list was read as text too."""
    if not text.str.starts_with("[").any():
        return text
    lists = split_calls(text).to_list()
    for row in text.str.starts_with("[").arg_true():
        with suppress(ValueError, RecursionError):
            lists[row] = list(map(as_text, json.loads(text[row])))
    return pl.Series(text.name, lists, pl.List(pl.String))
