"""A file of label rules, checked line by line."""

import ipaddress
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from socket import AF_INET, inet_pton

import polars as pl

from qtriage.errors import DataError
from qtriage.readers.flows import protocol_names
from qtriage.readers.names import name_key
from qtriage.readers.side.content import read_rows
from qtriage.readers.times import lacks_zone, to_moments

ADDRESSES = ("source", "destination", "host")
CONDITIONS = (*ADDRESSES, "port", "protocol", "start", "end")
_REMARKS = ("note", "notes", "comment", "comments", "remark", "remarks", "description", "reason")
_IPV6 = 2**32
"""IPv6 addresses are numbered on from the last of IPv4."""
_DAY = 86_400_000_000

Span = tuple[int, int]
"""The first and the last."""


@dataclass(frozen=True)
class Rule:
    line: int
    label: str
    written: dict[str, str]
    """Its conditions as the file has them."""
    networks: dict[str, Span]
    ports: Span | None
    protocol: str | None
    start: int | None
    end: int | None
    """Microseconds since 1970."""

    def __str__(self) -> str:
        conditions = ", ".join(f"{name} {cell}" for name, cell in self.written.items())
        return f"line {self.line} ({conditions or 'the default'})"


def read_rules(path: Path) -> tuple[list[Rule], list[str]]:
    """The rules in the order in which they apply, with the default last, and notes."""
    lines = [
        (line, row)
        for line, row in enumerate(read_rows(path), 1)
        if any(row) and not row[0].startswith(("#", "```"))
    ]
    header = _header(path, lines[0][1] if lines else [])
    rules = []
    for line, row in lines[1:]:
        try:
            rules.append(_rule(line, header, row))
        except ValueError as error:
            raise DataError(f"{path}, line {line}: {error}") from None
    if not rules:
        raise DataError(f"{path}: has a header, but no rules")
    defaults = [rule for rule in rules if not rule.written]
    if defaults[1:]:
        raise DataError(
            f"{path}: lines {defaults[0].line} and {defaults[1].line} both have only a label, "
            "and there can be one default"
        )
    times = [rule.written.get(name) for rule in rules for name in ("start", "end")]
    notes = []
    if lacks_zone(pl.Series(times, dtype=pl.String)):
        notes.append(f"{path}: times without a zone are taken as UTC.")
    return [*(rule for rule in rules if rule.written), *defaults], notes


def _header(path: Path, cells: list[str]) -> list[str]:
    """An unknown column is refused: were it passed over, its rules would match every flow."""
    header = list(map(name_key, cells))
    expected = f"Its header has label, and any of {', '.join(CONDITIONS)} and note"
    if "label" not in header:
        raise DataError(f"{path}: has no column 'label'. {expected}")
    for name, cell in zip(header, cells, strict=True):
        if name not in ("", "label", *CONDITIONS, *_REMARKS):
            raise DataError(f"{path}: the column {cell!r} is no part of a rule. {expected}")
        if name and header.count(name) > 1:
            raise DataError(f"{path}: has the column {name!r} twice")
    return header


def _rule(line: int, header: list[str], row: list[str]) -> Rule:
    cells = {name: cell for name, cell in zip(header, row, strict=False) if cell not in ("", "*")}
    if "" in cells or any(row[len(header) :]):
        raise ValueError("a cell has no column above it")
    if "label" not in cells:
        raise ValueError("the rule has no label")
    protocol = cells.get("protocol")
    rule = Rule(
        line=line,
        label=cells["label"],
        written={name: cell for name, cell in cells.items() if name in CONDITIONS},
        networks={name: _network(cells[name]) for name in ADDRESSES if name in cells},
        ports=_ports(cells["port"]) if "port" in cells else None,
        protocol=protocol_names(pl.Series([protocol]))[0] if protocol else None,
        start=_moment(cells["start"], "start") if "start" in cells else None,
        end=_moment(cells["end"], "end") if "end" in cells else None,
    )
    if rule.start is not None and rule.end is not None and rule.end < rule.start:
        raise ValueError("the rule ends before it starts")
    return rule


def _network(cell: str) -> Span:
    try:  # Write-ups put brackets round a dot, so that nobody clicks on the address.
        interface = ipaddress.ip_interface(re.sub(r"[\[\]]", "", cell))
    except ValueError:
        raise ValueError(f"{cell!r} is not one IPv4 or IPv6 address or network") from None
    network = interface.network
    if int(interface.ip) != int(network[0]):
        raise ValueError(f"{cell!r} could mean the address {interface.ip} or the network {network}")
    return _number(network[0]), _number(network[-1])


def address_number(text: str) -> int:
    """The same for each spelling of an address, and -1 for what is none.

    >>> address_number("0.0.1.0"), address_number("::FFFF:0.0.1.0"), address_number("printer")
    (256, 256, -1)
    """
    with suppress(OSError, ValueError):  # Ten times faster, and most addresses are such.
        return int.from_bytes(inet_pton(AF_INET, text))
    with suppress(ValueError):
        return _number(ipaddress.ip_address(text))
    return -1


def _number(address: ipaddress.IPv4Address | ipaddress.IPv6Address) -> int:
    if isinstance(address, ipaddress.IPv4Address):
        return int(address)
    return _IPV6 + int(address) if address.ipv4_mapped is None else int(address.ipv4_mapped)


def _ports(cell: str) -> Span:
    if match := re.fullmatch(r"(\d{1,5})(?:\.0)?(?: ?- ?(\d{1,5}))?", cell):
        first, last = int(match[1]), int(match[2] or match[1])
        if first <= last < 2**16:
            return first, last
    raise ValueError(f"{cell!r} is not a port from 0 to 65535, or a range such as 6660-6669")


def _moment(cell: str, column: str) -> int:
    """An `end` that is a date alone takes in the whole day."""
    moment: int | None = to_moments(pl.Series(column, [cell])).dt.epoch("us")[0]
    # A year, 20240301 or a spreadsheet's count of days would pass for seconds in 1970.
    if moment is None or re.fullmatch(r"\d{1,8}(\.\d*)?", cell):
        raise ValueError(f"{cell!r} is not a time such as 2024-03-01 or 2024-03-01T09:30:00Z")
    is_date = re.fullmatch(r"\d+[-/.]\d+[-/.]\d+", cell)
    return moment + _DAY - 1 if column == "end" and is_date else moment
