"""What either schema says of a row, typed so that no SIEM refuses it."""

import hashlib
import ipaddress
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, NamedTuple

import polars as pl

from qtriage.escaping import as_text
from qtriage.pipeline.carrying import carried_cells
from qtriage.pipeline.scoring import Verdicts
from qtriage.pipeline.threats import Threats
from qtriage.readers import Table
from qtriage.readers.flows import Flows, flow_columns
from qtriage.readers.formats import SAMPLE_FORMATS

_FLOW_FIELDS = ("source", "source_port", "destination", "port", "protocol", "service", "name")
_FLOW_FIELDS_AND_BYTES = (*_FLOW_FIELDS, "bytes_sent", "bytes_received")
_SHA256 = re.compile(r"[0-9a-fA-F]{64}")


class End(NamedTuple):
    address: str | None
    """As written, which may be a name or a MAC address."""
    ip: str | None
    port: int | None
    bytes: int | None
    """That it sent."""


class Finding(NamedTuple):
    time: datetime
    """The row's own or, lacking one, that of scoring."""
    id: str | None
    row: int
    prediction: str | None
    """None for a row that could not be read."""
    is_alert: bool
    needs_review: bool
    score: float | None
    confidence: float | None
    best_guess: str | None
    novelty: float | None
    note: str | None
    explanation: str | None
    source: End | None
    destination: End | None
    protocol: str | None
    service: str | None
    name: str | None
    file: str | None
    sha256: str | None
    carried: dict[str, str | None]
    """Those that have no field of their own."""
    model: str

    @property
    def iso_time(self) -> str:
        return f"{self.time:%Y-%m-%dT%H:%M:%S.%fZ}"

    @property
    def uid(self) -> str:
        """The same when a log is scored again, so that a SIEM can tell a repeat."""
        parts = self.model, self.iso_time, self.id or self.row, self.source, self.destination
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]

    @property
    def message(self) -> str:
        if self.prediction is None:
            return f"No verdict: {self.note}"
        if self.source and self.destination:
            return f"{self.prediction}: {self.source.address} to {self.destination.address}"
        return f"{self.prediction}: {self.id or f'row {self.row}'}"

    @property
    def own_fields(self) -> dict[str, Any]:
        """For each schema's place for what it does not define."""
        names = "prediction", "confidence", "score", "best_guess", "novelty", "note", "explanation"
        return {name: getattr(self, name) for name in (*names, "id", "row", "carried")}


class Context(NamedTuple):
    threats: Threats
    model: str
    """Its SHA-256."""
    id: str | None
    carried: Sequence[str]
    first_row: int


def findings(
    table: Table, verdicts: Verdicts, wanted: pl.Series, context: Context
) -> Iterator[Finding]:
    """Those of the `wanted` rows."""
    cells = table.cells
    times = {
        field: name
        for field, name in flow_columns(tuple(cells.columns))
        if field == "time" and name in context.carried
    }
    flows = Flows.of(table) or Flows(table, times)
    blank = pl.Series(dtype=pl.String).clear(cells.height)
    named = carried_cells(cells, [context.id or "", "sha256"])
    own = {
        "time": flows.get("time").fill_null(datetime.now(UTC)),
        "id": as_text(named[0]) if context.id else blank,
        "row": pl.int_range(context.first_row, context.first_row + cells.height, eager=True),
        "prediction": verdicts.predictions,
        "is_alert": context.threats.alerts(verdicts),
        "needs_review": verdicts.predictions.eq_missing(verdicts.for_review),
        "score": context.threats.scores(verdicts).round(12),
        "confidence": verdicts.confidence.cast(pl.Float64).round(6),
        "best_guess": blank if verdicts.best_guesses is None else verdicts.best_guesses,
        "novelty": blank if verdicts.novelty is None else verdicts.novelty,
        "note": verdicts.notes,
        "explanation": blank if verdicts.explanations is None else verdicts.explanations,
        "sha256": as_text(named[1]),
    }
    mapped = {context.id, *(flows.columns.get(name) for name in (*_FLOW_FIELDS, "time"))}
    others = [name for name in context.carried if name not in mapped]
    copies = [as_text(copy).filter(wanted).to_list() for copy in carried_cells(cells, others)]
    # A dot in a key would make an object of it, which can clash with another column's text.
    keys = [name.replace(".", "_") for name in others]
    ends = flows.select(_FLOW_FIELDS_AND_BYTES).filter(wanted)
    lines = pl.DataFrame(own).filter(wanted).iter_rows(named=True)
    for at, (line, flow) in enumerate(zip(lines, ends.iter_rows(named=True), strict=True)):
        has_ports = flow["protocol"] != "icmp"  # Zeek puts ICMP's type and code there.
        hashes = (
            text for text in (line.pop("sha256"), line["id"]) if _SHA256.fullmatch(text or "")
        )
        yield Finding(
            **line,
            source=_end(
                flow["source"], flow["source_port"] if has_ports else None, flow["bytes_sent"]
            ),
            destination=_end(
                flow["destination"], flow["port"] if has_ports else None, flow["bytes_received"]
            ),
            protocol=flow["protocol"],
            service=flow["service"],
            name=flow["name"],
            file=line["id"] if table.format in SAMPLE_FORMATS else None,
            sha256=next(hashes, "").lower() or None,
            carried={key: copy[at] for key, copy in zip(keys, copies, strict=True)},
            model=context.model,
        )


def _end(address: str | None, port: int | None, sent: int | None) -> End | None:
    if address is None:
        return None
    return End(address, _as_ip(address), port if port in range(2**16) else None, sent)


@lru_cache(maxsize=4096)
def _as_ip(address: str) -> str | None:
    try:
        return str(ipaddress.ip_address(address.partition("%")[0]))
    except ValueError:
        return None
