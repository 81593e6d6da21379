"""The ends, port, protocol, time and bytes of a flow, under whichever names its tool gives them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

import polars as pl

from qtriage.readers.table import Table
from qtriage.readers.times import UTC, to_moments

CONVERSATION = ("source", "destination", "port", "protocol")
"""The flows of one conversation agree in these."""

_SOURCE = "(src|source|orig|idorig|originator|client)"
_DESTINATION = "(dst|dest|destination|resp|idresp|responder|server)"
_ADDRESS = "((ip(v?[46])?)?(addr|address)|ip(v?[46])?|h|host)"
_PORT = "((transport)?(port|prt|pt|p)(number|num)?)"
_FIELDS = {
    "source": [f"(ip(v[46])?)?{_SOURCE}{_ADDRESS}", "s(a|ip|addr|address)", f"(ip)?{_SOURCE}"],
    "destination": [
        f"(ip(v[46])?)?{_DESTINATION}{_ADDRESS}",
        "da|[dr](ip|addr|address)",
        f"(ip)?{_DESTINATION}",
    ],
    "source_port": [f"(l4)?({_SOURCE}|s){_PORT}|port{_SOURCE}"],
    "port": [f"(l4)?({_DESTINATION}|ds?){_PORT}|port{_DESTINATION}", "port"],
    "protocol": ["(network)?transport", "(ip)?proto|pr", "(ip|l4)?protocol(identifier|name)?"],
    "service": ["service|appproto|app|application(name)?|l7protoname|networkprotocol"],
    "time": [
        "ts|stime|(flow|event)?start(time|(milli)?seconds)?|(bidirectional)?firstseen(ms)?",
        "(flow)?startdate|timestamp|time|date(time)?|datefirstseen",
    ],
    "bytes_sent": [
        f"({_SOURCE}|s|in|src2dst)bytes(sum)?|ibyt|bytes(sent|out|toserver)|sentbytes",
        "totallengthoffwdpackets|totlenfwdpkts",
    ],
    "bytes_received": [
        f"({_DESTINATION}|d|r|out|dst2src)bytes(sum)?|obyt|bytes(received|in|toclient)",
        "totallengthofbwdpackets|totlenbwdpkts|receivedbytes",
    ],
    "name": ["name|(dns)?query|sni|(requested)?servername|domain"],
}
"""For each field, patterns of a column's letters and digits, the surest first."""
_PROTOCOLS = {"1": "icmp", "6": "tcp", "17": "udp", "47": "gre", "50": "esp", "132": "sctp"}
_PROTOCOLS |= dict.fromkeys(["58", "ipv6-icmp", "icmp6", "icmpv6"], "icmp")
_UNSET = ["", "-", "(empty)"]


@dataclass(frozen=True)
class Flows:
    """A table that has both addresses. A field that it lacks is null."""

    table: Table
    columns: dict[str, str]
    """The column of each field that it has."""

    @classmethod
    def of(cls, table: Table) -> "Flows | None":
        cells = table.cells
        found = flow_columns(tuple(cells.columns))
        columns = {field: name for field, name in found if not cells[name].dtype.is_nested()}
        return cls(table, columns) if {"source", "destination"} <= columns.keys() else None

    def select(self, fields: Sequence[str]) -> pl.DataFrame:
        return pl.DataFrame([self.get(field) for field in fields])

    def get(self, field: str) -> pl.Series:
        """Ports and bytes are whole numbers, the time is in UTC, and the others are text."""
        cells = self.table.cells
        if field not in self.columns:
            column = pl.Series(field, dtype=UTC if field == "time" else pl.String).clear(len(cells))
        else:
            column = cells[self.columns[field]]
        if field == "time":
            return to_moments(column, day_first=self.table.format == "cicflowmeter").alias(field)
        if field.endswith("port") or field.startswith("bytes"):
            return _whole_numbers(column).alias(field)
        text = column.cast(pl.String).alias(field)
        distinct = text.unique().drop_nulls()
        spelt = protocol_names(distinct) if field == "protocol" else distinct.str.strip_chars()
        spelt = spelt.replace(_UNSET, None)
        return text if spelt.equals(distinct) else text.replace(distinct, spelt)


@lru_cache(maxsize=4)
def flow_columns(names: tuple[str, ...]) -> tuple[tuple[str, str], ...]:
    """Fields with their columns. A key that wraps the record, as `result.` does, is passed over.

    >>> dict(flow_columns(("result.id.orig_h", "Dst IP", "L4_DST_PORT", "src_ip_bytes")))
    {'source': 'result.id.orig_h', 'destination': 'Dst IP', 'port': 'L4_DST_PORT'}
    """
    spellings = [
        (depth, re.sub(r"[\W_]", "", name.lower().split(".", depth)[-1]), name)
        for name in names
        for depth in range(name.count(".") + 1)
    ]
    any_field = re.compile("|".join(chain.from_iterable(_FIELDS.values())))
    spellings = [spelling for spelling in spellings if any_field.fullmatch(spelling[1])]
    spellings.sort(key=lambda spelling: spelling[0])
    found: dict[str, str] = {}
    for field, patterns in _FIELDS.items():
        matches = (
            name
            for pattern in map(re.compile, patterns)
            for _, key, name in spellings
            if pattern.fullmatch(key) and name not in found.values()
        )
        if name := next(matches, None):
            found[field] = name
    return tuple(found.items())


def protocol_names(protocols: pl.Series) -> pl.Series:
    """
    >>> protocol_names(pl.Series(["TCP", "17", "arp"])).to_list()
    ['tcp', 'udp', 'arp']
    """
    plain = protocols.str.strip_chars().str.to_lowercase().str.strip_suffix(".0")
    return plain.replace(_PROTOCOLS)


def _whole_numbers(column: pl.Series) -> pl.Series:
    column = column if column.dtype.is_numeric() else column.cast(pl.String)
    numbers = column.cast(pl.Int64, strict=False)
    if numbers.count() == column.count():
        return numbers
    text = column.cast(pl.String).str.strip_chars()
    decimal = text.cast(pl.Float64, strict=False).cast(pl.Int64, strict=False)
    # Argus writes ICMP's type and code as a port in hexadecimal.
    return decimal.fill_null(text.str.extract("^0x(.+)").str.to_integer(base=16, strict=False))
