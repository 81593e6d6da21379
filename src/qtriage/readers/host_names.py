"""The name behind a connection: its own query, host or server name, or an earlier DNS answer."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from os import SEEK_END
from tempfile import TemporaryFile
from typing import IO, NamedTuple

import polars as pl

NAME = "name"
"""The column. It is there to be shown, and is never a feature."""
ANSWER_LIFE_S = 24 * 3600
"""Clients keep using an address long after its answer's TTL."""
ROWS_IN_MEMORY = 250_000
_HOUR_S = 3600
_MOST_CHUNKS = 64
_FOUND = pl.Schema({"index": pl.UInt32(), "time": pl.Float64(), NAME: pl.String()})
_ANSWER = r'[^,"]+'
"""One of Zeek's answers, or a string in Suricata's. An address inside a TXT record is none."""
_ADDRESS = r"^(\d{1,3}(\.\d{1,3}){3}|[\da-f]*:[\da-f]*:[\da-f:.]*)$"


class _Part(NamedTuple):
    offset: int
    size: int
    first_time: float
    last_time: float


@dataclass
class _Rows:
    """Rows with a `time`. Past a bound they go to a file or, unless all are kept, are lost."""

    keeps_all: bool
    held: pl.DataFrame | None = None
    file: IO[bytes] | None = None
    """It has no name, so not even a killed process leaves it behind."""
    parts: list[_Part] = field(default_factory=list)

    def add(self, rows: pl.DataFrame) -> None:
        if not rows.height:
            return
        held = rows if self.held is None else pl.concat([self.held, rows])
        if self.keeps_all and held.height > ROWS_IN_MEMORY:
            self._spill(held)
            return
        held = held.tail(ROWS_IN_MEMORY)
        self.held = held.rechunk() if held.n_chunks() > _MOST_CHUNKS else held

    def _spill(self, rows: pl.DataFrame) -> None:
        packed = rows.rechunk().write_ipc_stream(None, compression="lz4").getvalue()
        self.file = self.file or TemporaryFile()  # noqa: SIM115  # `HostNames.close` does
        self.parts.append(_Part(self.file.seek(0, SEEK_END), len(packed), *_span(rows["time"])))
        self.file.write(packed)
        self.held = rows.clear()

    def between(self, first: float, last: float) -> Iterator[pl.DataFrame]:
        """The rows held, and then each part that reaches into this time, the latest first."""
        if self.held is not None and self.held.height:
            yield self.held
        for part in sorted(self.parts, key=lambda part: -part.last_time):
            if self.file and part.first_time <= last and part.last_time >= first:
                self.file.seek(part.offset)
                yield pl.read_ipc_stream(self.file.read(part.size))


class HostNames:
    """Names as a sensor's records tell them, to be looked up for its connections.

    The latest are held in memory. With `keeps_all` the others go to a temporary file, so that
    the records may come in any order.
    """

    def __init__(self, keeps_all: bool = False) -> None:
        self._own, self._answers = _Rows(keeps_all), _Rows(keeps_all)

    def __bool__(self) -> bool:
        return self._own.held is not None

    def close(self) -> None:
        for rows in (self._own, self._answers):
            if rows.file:
                rows.file.close()

    def add(self, records: pl.DataFrame) -> None:
        """Columns: the connection's `id`, `time`, `client`, `name`, and `answers` as any text."""
        records = records.filter(pl.col(NAME) != "").sort("time", maintain_order=True)
        self._own.add(records.select("id", "time", NAME).unique("id", keep="first"))
        answers = (
            records.drop_nulls(["answers", "time"])
            .select("time", "client", NAME, address=pl.col("answers").str.extract_all(_ANSWER))
            .explode("address", empty_as_null=False)
            .filter(pl.col("address").str.contains(_ADDRESS))
            .sort("client", "address", maintain_order=True)
        )
        # A client that asks again and again is remembered once an hour.
        run = pl.struct("client", "address", NAME, pl.col("time") // _HOUR_S).rle_id()
        self._answers.add(answers.filter(run.is_first_distinct()))

    def find(self, connections: pl.DataFrame) -> pl.Series:
        """Columns: `id`, `time`, `duration`, `client` and the `address` that was reached."""
        connections = connections.with_row_index()
        names = pl.Series(NAME, dtype=pl.String).extend_constant(None, connections.height)
        for search in (self._by_id, self._by_answer):
            if names.has_nulls():
                found = search(connections.filter(names.is_null()))
                names = names.scatter(found["index"], found[NAME])
        return names

    def _by_id(self, connections: pl.DataFrame) -> pl.DataFrame:
        first, _ = _span(connections["time"])
        _, last = _span(connections["time"] + connections["duration"].fill_null(0))
        found = [pl.DataFrame(schema=_FOUND)]
        for rows in self._own.between(first - _HOUR_S, last + _HOUR_S):
            found.append(connections.select("index", "id").join(rows, "id").select(*_FOUND))
        return pl.concat(found).sort("time", NAME).unique("index", keep="first")

    def _by_answer(self, connections: pl.DataFrame) -> pl.DataFrame:
        """Many names share an address, so the client's own question beats another's later one."""
        connections = connections.drop_nulls("time").sort("time")
        first, last = _span(connections["time"])
        own = anyones = pl.DataFrame(schema=_FOUND)
        for answers in self._answers.between(first - ANSWER_LIFE_S, last):
            newest = _span(answers["time"])[1]
            waiting = connections.join(
                own.filter(pl.col("time") > newest), "index", "anti", maintain_order="left"
            )
            answers = answers.filter(pl.col("address").is_in(waiting["address"].implode()))
            if answers.height:
                answers = answers.sort("time", NAME)
                own = _latest(own, waiting, answers, by=["client", "address"])
                anyones = _latest(anyones, waiting, answers, by=["address"])
        return pl.concat([own, anyones]).unique("index", keep="first")


def _latest(
    so_far: pl.DataFrame, connections: pl.DataFrame, answers: pl.DataFrame, by: list[str]
) -> pl.DataFrame:
    """For each connection, the last answer before it among these and those found so far."""
    found = connections.rename({"time": "start"}).join_asof(
        answers,
        left_on="start",
        right_on="time",
        by=by,
        tolerance=ANSWER_LIFE_S,
        check_sortedness=False,
    )
    both = pl.concat([so_far, found.select(*_FOUND).drop_nulls(NAME)])
    return both.sort("time", NAME).unique("index", keep="last")


def _span(times: pl.Series) -> tuple[float, float]:
    """Where no time is known, any time."""
    known = times.drop_nulls().to_numpy()
    return (known.min(), known.max()) if len(known) else (float("-inf"), float("inf"))
