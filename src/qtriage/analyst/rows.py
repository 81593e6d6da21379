"""The rows of the data, batch after batch: named as the output names them, and scored."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from qtriage.data.roles import find_id
from qtriage.errors import DataError
from qtriage.escaping import as_text
from qtriage.models.model import Model
from qtriage.pipeline.carrying import carried_cells, carried_columns, id_column
from qtriage.pipeline.scoring import readable_features
from qtriage.readers import PROBLEM, ReadOptions, Table
from qtriage.readers.names import distinct_names
from qtriage.readers.side.worksheet import COUNTED, PLACE, ROW, Places
from qtriage.wording import counted


def for_naming(reading: ReadOptions) -> ReadOptions:
    """An unreadable row keeps its number, and each row knows its file."""
    return replace(reading, keep_bad_rows=True, name_files=True)


class Naming:
    """Each row's id or number, its place where that is needed to find it, and carried cells."""

    def __init__(self, model: Model | None, reading: ReadOptions, reserved: Sequence[str]) -> None:
        """`reserved` are the output's other columns."""
        self._model, self._reading, self._reserved = model, reading, reserved
        self._places = Places()
        self._id: str | None = None
        self._carried: list[str] | None = None

    def of(self, table: Table) -> pl.DataFrame:
        places = self._places.of(table)
        if self._carried is None:
            self._id, self._carried = self._columns(table)
        cells = list(map(as_text, carried_cells(table.cells, self._carried)))
        key, carried = (cells[0], cells[1:]) if self._id else (places[ROW], cells)
        place = places.select(pl.format("{}:{}", "file", "in_file")).to_series()
        if self._id:
            place = place.set(~key.str.contains(COUNTED).fill_null(True), None)
        others = self._carried[1:] if self._id else self._carried
        names = distinct_names([PLACE, *self._reserved, self._id or ROW, *others])
        key_name, *other_names = names[1 + len(self._reserved) :]
        return pl.DataFrame(
            {key_name: key, PLACE: place, **dict(zip(other_names, carried, strict=True))}
        )

    def _columns(self, table: Table) -> tuple[str | None, list[str]]:
        """The id, and the carried columns, of which it is the first."""
        if self._model:
            given = table, self._model, self._reading
            id_, carried = id_column(*given), carried_columns(*given)
        else:
            id_, carried = find_id(table, self._reading.id), list(table.carried)
        return id_, list(dict.fromkeys(filter(None, [id_, *carried])))


def without_idle_place(lines: pl.DataFrame) -> pl.DataFrame:
    return lines if lines[PLACE].count() else lines.drop(PLACE)


class Batch(NamedTuple):
    names: pl.DataFrame
    features: pl.DataFrame


class Batches:
    """The readable rows, as a model's features."""

    def __init__(self, model: Model, tables: Iterable[Table], naming: Naming | None = None) -> None:
        self._model, self._tables = model, tables
        self._naming = naming
        self.rows, self._unread = 0, 0
        self._notes: dict[str, None] = {}

    def __iter__(self) -> Iterator[Batch]:
        for table in self._tables:
            self._notes.update(dict.fromkeys(table.notes))
            if not table.cells.height:
                continue
            names = self._naming.of(table) if self._naming else table.cells[:, :1]
            if PROBLEM in table.cells.columns:
                names = names.filter(table.cells[PROBLEM].is_null())
            self.rows += names.height
            self._unread += table.cells.height - names.height
            if names.height:
                yield Batch(names, readable_features(self._model, table).features)
        if not self.rows:
            raise DataError("No row could be read." if self._unread else "The data has no rows.")

    def notes(self) -> list[str]:
        unread = [f"{counted(self._unread, 'row')} could not be read."] if self._unread else []
        return [*self._notes, *unread]
