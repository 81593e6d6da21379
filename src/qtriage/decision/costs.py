"""A file of costs: a table of mistakes, a matrix, or JSON."""

import json
from pathlib import Path

from qtriage.errors import SettingsError
from qtriage.readers import ReadOptions, read_table
from qtriage.readers.names import match_names
from qtriage.schema.number_style import settle_marks, with_plain_numbers

_COLUMNS = ("true", "predicted", "cost")


def read_costs(path: Path) -> object:
    """``costs[true][predicted]``, not yet checked."""
    if path.suffix.lower() == ".json":
        try:
            return json.loads(path.read_bytes())
        except ValueError as error:
            raise SettingsError(f"Cannot read costs from {path}: {error}.") from None
    table = read_table(path, ReadOptions(id="true", target="predicted"))
    found = match_names(_COLUMNS, table.cells.columns)
    classes = [found.get("true", table.cells.columns[0]), found.get("predicted", "")]
    cells = with_plain_numbers(table.cells, settle_marks(table.cells, table.separator, classes))
    if len(found) == len(_COLUMNS):
        entries = cells[list(found.values())].rows()
    elif "cost" in found or not cells.height:
        raise SettingsError(f"{path} needs the columns true, predicted and cost, and some rows.")
    else:
        entries = [
            (true, verdict, cost)
            for true, *row in cells.rows()
            for verdict, cost in zip(cells.columns[1:], row, strict=True)
            if cost is not None
        ]
    costs: dict[str, dict[str, object]] = {}
    for true, verdict, cost in entries:
        if costs.setdefault(str(true).strip(), {}).setdefault(str(verdict).strip(), cost) != cost:
            raise SettingsError(f"{path} gives two costs for taking {true!r} for {verdict!r}.")
    return costs
