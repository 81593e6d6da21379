"""JSON records to verdicts: what the server does with a request's body."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import repeat
from types import GenericAlias
from typing import Annotated, Any

import msgspec
import numpy as np
import polars as pl

from qtriage.errors import DataError
from qtriage.escaping import as_text
from qtriage.models.model import Model
from qtriage.pipeline.scoring import Verdicts, reading_for, score
from qtriage.readers import ReadOptions, Table
from qtriage.readers.batches import read_array
from qtriage.readers.limits import JSON_DEPTH, too_deep
from qtriage.readers.names import find_column, match_names, require_names
from qtriage.readers.zeek.conn import NO_CONNECTION
from qtriage.schema.cells import to_categories
from qtriage.schema.number_style import NumberStyle
from qtriage.server.recent import RecentRows

SENSOR_FIELDS = {"zeek": ["proto", "conn_state"], "suricata": ["event_type", "proto", "flow"]}
"""What each of a sensor's records has. It leaves out the other fields when they are unset."""
MOST_ROWS, MOST_FIELDS, MOST_CELLS = 100_000, 50_000, 20_000_000
MOST_PROBABILITIES, MOST_EXPLAINED = 2_000_000, 1000
_LONGEST_REMEMBERED = 200

Record = dict[str, msgspec.Raw]
_PLAIN: dict[str, Any] = {"number": float | None, "category": str | int | None}
_UNGROUPED: Any = Annotated[str, msgspec.Meta(pattern=r"^\w*$")] | int | None
"""For a category of numbers, such as ports, where `8,080` needs reading."""


class Verdict(msgspec.Struct, omit_defaults=True):
    id: str | None
    prediction: str | None
    confidence: float | None
    probabilities: dict[str, float]
    note: str | None
    best_guess: str | None = None
    explanation: str | None = None


class RecordScorer:
    """Records are read as the lines of a JSON Lines file would be. Raises DataError."""

    def __init__(self, model: Model) -> None:
        self.model, self.classes, kinds = model, model.class_names.to_list(), model.schema.kinds
        self._numbers = [name for name in kinds if kinds[name] == "number"]
        self._categories = [name for name in kinds if kinds[name] == "category"]
        self._plain, self.recent = self._plain_record(), RecentRows()
        self._spelt = lru_cache(4096)(
            lambda cell: to_categories(pl.Series([cell], dtype=pl.String))
        )

    def score_plain(self, body: bytes) -> Verdict | None:
        """The quick way, for one record that has the model's very names and types."""
        record = self._decoded_plainly(body, self._plain)
        return record and self._score_plain([record])[0]

    def _decoded_plainly(self, body: bytes, kind: Any) -> Any:
        if self._plain:
            with suppress(ValueError, msgspec.DecodeError, RecursionError):
                return msgspec.json.decode(body, type=kind)
        return None

    def _score_plain(self, records: list[Any]) -> list[Verdict]:
        rows, width = list(map(msgspec.structs.astuple, records)), len(self._numbers)
        *texts, ids = (
            [None if cell is None else str(cell) for cell in column]
            for column in zip(*(row[width:] for row in rows), strict=True)
        )
        with np.errstate(over="ignore"):
            numbers = np.array([row[:width] for row in rows], np.float32)
        features = pl.from_numpy(numbers, self._numbers, orient="row") if width else pl.DataFrame()
        columns = map(pl.Series.alias, map(self._category, texts), self._categories)
        return self._answers(Verdicts.of(self.model, features.hstack(list(columns))), ids)

    def _category(self, cells: list[str | None]) -> pl.Series:
        if len(cells) == 1 and len(cells[0] or "") <= _LONGEST_REMEMBERED:
            return self._spelt(cells[0])
        return to_categories(pl.Series(cells, dtype=pl.String))

    def score_one(self, body: bytes, explain: bool = False) -> Verdict:
        array = b"[" + body.removeprefix(BOM_UTF8) + b"]"
        return self._score([_decoded(body, Record)], array, explain)[0]

    def score_many(self, body: bytes, explain: bool = False) -> list[Verdict]:
        plain = None if explain else self._decoded_plainly(body, GenericAlias(list, self._plain))
        records = plain or _decoded(body, list[Record])
        most = min(
            MOST_EXPLAINED if explain else MOST_ROWS, MOST_PROBABILITIES // len(self.classes)
        )
        if len(records) > most:
            raise DataError(f"The body has {len(records):,} rows, and the limit is {most:,}.")
        if plain:
            return self._score_plain(records)
        return self._score(records, body.removeprefix(BOM_UTF8), explain) if records else []

    def _plain_record(self) -> type | None:
        names, origin = [*self._numbers, *self._categories], self.model.origin
        if (
            origin.sensor in SENSOR_FIELDS
            or len(names) < len(self.model.schema.kinds)
            or self._id in names
        ):
            return None
        kinds, style = self.model.schema.kinds, self.model.schema.numbers or NumberStyle()
        if self.model.schema.lists or "." in style.grouping.values():
            return None
        types = {name: _PLAIN[kinds[name]] for name in names}
        types |= {name: _UNGROUPED for name in self._categories if name in style.whole}
        fields = [(f"f{at}", types[name]) for at, name in enumerate(names)]
        rename = {f"f{at}": name for at, name in enumerate(names)} | {"id": self._id}
        with suppress(ValueError):  # It takes no quote or control character in a name.
            return msgspec.defstruct(
                "Plain", [*fields, ("id", str | int | None, None)], rename=rename
            )
        return None

    @property
    def _id(self) -> str:
        return self.model.origin.id or "id"

    def _score(self, records: list[Record], array: bytes, explain: bool) -> list[Verdict]:
        table = self._table(records, array)
        cells = table.cells
        for name, column in match_names(self._numbers + self._categories, cells.columns).items():
            if cells[column].dtype.is_nested():
                raise DataError(f"The field {name!r} holds a list, where one value should be.")
        kinds = self.model.schema.columns
        for column in set(cells.columns) - kinds.keys():
            if (name := column.partition(".")[0]) in kinds and cells[column].count():
                raise DataError(f"The field {name!r} holds an object, where one value should be.")
        verdicts = score(self.model, table, explain)
        if verdicts.bad_cells:
            raise DataError(f"The field {next(iter(verdicts.bad_cells))!r} is not a number.")
        id_column = find_column(cells.columns, self._id) or self._id
        ids = cells.get_column(id_column, default=pl.Series([None] * len(records)))
        return self._answers(verdicts, as_text(ids).to_list())

    def _table(self, records: list[Record], array: bytes) -> Table:
        sensor = self.model.origin.sensor
        format = sensor if sensor in SENSOR_FIELDS else "jsonl"
        if format == "jsonl":
            self._require_features(records)
        else:
            self._require_sensors(format, records)
        _check_size(records, array)
        reading = reading_for(self.model, ReadOptions(keep_bad_rows=True))
        table = read_array("the body", array, format, reading)
        for problem in table.problems.drop_nulls():
            if not problem.endswith(NO_CONNECTION):
                raise DataError(problem)
        return table

    def _require_features(self, records: list[Record]) -> None:
        """A field that a record leaves out is more likely a mistake than a missing value."""
        if self.model.origin.takes_absent_keys:
            return
        shapes = list(map(frozenset, records))
        for fields in dict.fromkeys(shapes):
            try:
                require_names(self.model.schema.columns, sorted(fields), "feature")
            except DataError as error:
                row = shapes.index(fields) + 1
                raise DataError(f"Row {row}: {error} Give null for a missing value.") from None

    @staticmethod
    def _require_sensors(sensor: str, records: list[Record]) -> None:
        for row, record in enumerate(records, 1):
            if sensor == "zeek" and "ts" in record:
                continue  # A record of any of its logs. Those of others get a note.
            for name in SENSOR_FIELDS[sensor]:
                if name not in record:
                    raise DataError(f"Row {row}: The field {name!r} of a {sensor} flow is missing.")
            if sensor == "suricata" and bytes(record["event_type"]) != b'"flow"':
                raise DataError(f"Row {row}: The field 'event_type' is not 'flow'.")
            if sensor == "suricata" and not _is_object(record["flow"]):
                raise DataError(f"Row {row}: The field 'flow' is not an object.")

    def _answers(self, found: Verdicts, ids: list[str | None]) -> list[Verdict]:
        self.recent.add(found.features)
        shares = (dict(zip(self.classes, row, strict=True)) for row in found.probabilities.tolist())
        predictions, confidence = found.predictions.to_list(), found.confidence.to_list()
        guesses, reasons = (
            repeat(None) if texts is None else texts.to_list()
            for texts in (found.best_guesses, found.explanations)
        )
        notes = found.notes.to_list()
        return list(map(Verdict, ids, predictions, confidence, shares, notes, guesses, reasons))


def _check_size(records: list[Record], array: bytes) -> None:
    """Every row gets a cell for every field of any row, so a small body could fill the memory."""
    fields = set[object]().union(*records)
    if array.count(b"{") > len(records):
        fields = {path for record in records for path in _paths(record)}
    if len(fields) > MOST_FIELDS or len(fields) * len(records) > MOST_CELLS:
        raise DataError(f"{len(fields):,} different fields in {len(records):,} rows are too many.")


def _paths(record: Record, above: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    if len(above) > JSON_DEPTH:
        raise too_deep(f"The field {above[0]!r}")
    for name, value in record.items():
        yield (path := (*above, name))
        if _is_object(value):
            yield from _paths(_decoded(bytes(value), Record), path)


def _is_object(value: msgspec.Raw) -> bool:
    return memoryview(value)[0] == ord("{")


def _decoded(body: bytes, kind: Any) -> Any:
    try:
        return msgspec.json.decode(body.decode("utf-8-sig"), type=kind)
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        expected = "a JSON object" if kind is Record else "a JSON array of objects"
        raise DataError(f"The body is not {expected}: {error}.") from None
