"""The fields of dns.log, http.log, ssl.log and quic.log that name a connection."""

import re

import polars as pl

from qtriage.readers.host_names import NAME, HostNames
from qtriage.readers.source import Source
from qtriage.readers.zeek import records

_NAMES = ("server_name", "host", "query")
_SIGN = re.compile(rb'[\t"](server_name|host|query|cipher|trans_id|trans_depth)[\t"\n]')
"""In JSON the first records can lack the name, but not these logs' other fields."""
_SCHEMA = {
    **dict.fromkeys(["ts", "uid", "id.orig_h", "id_orig_h", *_NAMES], pl.String()),
    "answers": pl.List(pl.String),
}


def gather(source: Source, names: HostNames) -> None:
    """Read the log, if it is one of those."""
    if _SIGN.search(source.head()):
        for frame in records.frames(source, _SCHEMA):
            names.add(named_records(frame))


def named_records(cells: pl.DataFrame) -> pl.DataFrame:
    return cells.with_columns(
        id=_text(cells, "uid"),
        time=_text(cells, "ts").cast(pl.Float64, strict=False),
        client=_text(cells, "id.orig_h", "id_orig_h"),
        name=_text(cells, *_NAMES),
        answers=_text(cells, "answers"),
    ).select("id", "time", "client", NAME, "answers")


def connections(cells: pl.DataFrame) -> pl.DataFrame:
    return cells.select(
        id=_text(cells, "uid"),
        time=_text(cells, "ts").cast(pl.Float64, strict=False),
        duration=_text(cells, "duration").cast(pl.Float64, strict=False),
        client=_text(cells, "id.orig_h"),
        address=_text(cells, "id.resp_h"),
    )


def _text(cells: pl.DataFrame, *fields: str) -> pl.Expr:
    """The first of these that a record has."""
    present = [pl.col(name).cast(pl.String) for name in fields if name in cells.columns]
    return pl.coalesce(*present, pl.lit(None, pl.String))
