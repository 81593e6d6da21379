"""The flow events of Suricata's eve.json."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from qtriage.errors import DataError
from qtriage.readers import json_lines
from qtriage.readers.host_names import NAME, HostNames
from qtriage.readers.names import some_names
from qtriage.readers.options import ReadOptions
from qtriage.readers.protocol import Format
from qtriage.readers.source import Source
from qtriage.readers.table import PROBLEM, Kind, Table

_COUNTS = ["pkts_toserver", "pkts_toclient", "bytes_toserver", "bytes_toclient"]
_ICMP = ["icmp_type", "icmp_code"]
_TOP = ["flow_id", "src_ip", "src_port", "dest_ip", "dest_port", "proto", "app_proto", *_ICMP]
_SECTIONS = {
    "flow": [*_COUNTS, "start", "end", "state", "reason", "alerted"],
    "tcp": ["tcp_flags_ts", "tcp_flags_tc", "state"],
}
_CATEGORIES = ["dest_port", "proto", "app_proto", *_ICMP, "flow.state", "flow.reason"]
KINDS: dict[str, Kind] = {
    **dict.fromkeys([*_CATEGORIES, *(f"tcp.{name}" for name in _SECTIONS["tcp"])], "category"),
    **dict.fromkeys(["duration", *(f"flow.{name}" for name in _COUNTS)], "number"),
}
CARRIED = ("flow.start", "flow.end", "src_ip", "src_port", "dest_ip", NAME)
_NAMING_SECTIONS = {
    "dns": ["rrname", "queries", "rdata", "answers", "grouped"],
    "http": ["hostname"],
    "tls": ["sni"],
    "quic": ["sni"],
}
"""Of DNS events, version 1 has `rdata`, 2 has `answers` or `grouped`, and 3 also `queries`."""
_NAMING_TOP = ["event_type", "flow_id", "src_ip", "src_port", "dest_ip", "timestamp"]
_ZONE_LENGTH = len("+0000")
_SYSLOG = re.compile(
    rb'^(?:<\d+>|[A-Z][a-z]{2} +\d+ \d\d:|\d{4}-\d\d-\d\d[T ][\w:.+-]+ )[^\t\n]*?(?:(?=\{ ?")|$)',
    re.MULTILINE,
)
"""What syslog puts before an event, or the whole of a line that holds none."""


def recognises(source: Source, options: ReadOptions) -> bool:
    head = source.head()
    if _SYSLOG.match(head):
        return re.search(rb'[{,] ?"event_type": ?"', head) is not None
    return any(
        "event_type" in keys and keys & {"flow_id", "stats", "flow"}
        for keys in json_lines.first_keys(source)
    )


def read(source: Source, options: ReadOptions) -> Iterator[Table]:
    own = {*_TOP, *_SECTIONS, "event_type", "duration"}
    added = [
        name
        for name in dict.fromkeys(["label", options.target, options.id, options.on, *options.carry])
        if name and name not in own and name.partition(".")[0] not in _SECTIONS
    ]
    schema = _schema([*_TOP, "event_type", *added], _SECTIONS)
    naming = _schema(_NAMING_TOP, _NAMING_SECTIONS).items() if _may_have_names(source) else ()
    naming_only = {name: dtype for name, dtype in naming if name not in schema}
    names = HostNames()
    others: Counter[str] = Counter()
    flows, any_flows = pl.DataFrame(), False
    for events in _events(source, schema | naming_only):
        is_bad = pl.col(PROBLEM).is_not_null() if PROBLEM in events.columns else False
        is_row = pl.col("event_type").eq_missing("flow") | is_bad
        flows = events.filter(is_row).drop("event_type")
        flows = flows.drop(name for name in flows.columns if name.partition(".")[0] in naming_only)
        if flows.height < events.height:
            if naming_only:
                names.add(_named_events(events))
            kinds = events.select(pl.col("event_type").filter(~is_row).fill_null("untyped"))
            others.update(dict(kinds.to_series().value_counts().iter_rows()))
        any_flows = any_flows or flows.height > 0
        flows = flows.drop(name for name in added if flows[name].is_null().all())
        flows = flows.with_columns(duration=(_elapsed(flows).cast(pl.Float64) / 1e6).round(6))
        if NAME not in flows.columns:
            found = names.find(connections(flows)) if names else pl.lit(None, pl.String)
            flows = flows.with_columns(name=found)
        yield Table(flows, "suricata")
    if not others:
        return
    note = f"{source.name}: {others.total():,} events are not flows and were left out."
    if not any_flows:
        note = (
            f"{source.name}: has no flow events, only {some_names(sorted(others))}. "
            "Add `flow` to the types of `eve-log` in suricata.yaml."
        )
        if not options.keep_bad_rows:
            raise DataError(note)
    yield Table(flows, "suricata").closing(note)


def gather(source: Source, names: HostNames) -> bool:
    """Read the names in a log, and tell whether it has flows too."""
    has_flows = False
    for events in _events(source, _schema(_NAMING_TOP, _NAMING_SECTIONS)):
        names.add(_named_events(events))
        has_flows = has_flows or (events["event_type"] == "flow").any()
    return has_flows


def connections(flows: pl.DataFrame) -> pl.DataFrame:
    return flows.select(
        id="flow_id",
        time=_time("flow.start") / 1e6,
        duration="duration",
        client="src_ip",
        address="dest_ip",
    )


def _may_have_names(source: Source) -> bool:
    """Looking for them takes a fifth of the time, which a log of flows alone is spared."""
    return source.live or re.search(rb'"event_type": ?"(?!flow")', source.head()) is not None


def _named_events(events: pl.DataFrame) -> pl.DataFrame:
    asked = pl.col("dns.queries").str.extract(r'"rrname": ?"([^"]*)"')
    is_reply = pl.col("src_port").eq_missing("53")
    return events.filter(pl.col("event_type").is_in(list(_NAMING_SECTIONS))).select(
        id="flow_id",
        time=_time("timestamp") / 1e6,
        client=pl.when(is_reply).then("dest_ip").otherwise("src_ip"),
        name=pl.coalesce("tls.sni", "quic.sni", "http.hostname", "dns.rrname", asked),
        answers=pl.coalesce("dns.grouped", "dns.answers", "dns.rdata"),
    )


def _schema(top: list[str], sections: dict[str, list[str]]) -> dict[str, pl.DataType]:
    nested = {name: pl.Struct(dict.fromkeys(keys, pl.String)) for name, keys in sections.items()}
    return {**dict.fromkeys(top, pl.String()), **nested}


def _events(source: Source, schema: json_lines.Schema) -> Iterator[pl.DataFrame]:
    source.rewrite(lambda block: block if block.startswith(b"{") else _SYSLOG.sub(b"", block))
    return json_lines.frames(source, schema)


def _elapsed(flows: pl.DataFrame) -> pl.Series:
    """In microseconds. The event's own timestamp is when the flow timed out, or worse."""
    start, end = pl.col("flow.start"), pl.col("flow.end")

    def clock(time: pl.Expr) -> pl.Expr:
        local = time.str.head(-_ZONE_LENGTH)
        return local.str.to_datetime("%FT%T.%6f", time_unit="us", strict=False, cache=False)

    # Without its zone, which is nearly always the same at both ends, a time parses much faster.
    same_zone = start.str.tail(_ZONE_LENGTH) == end.str.tail(_ZONE_LENGTH)
    on_clock = pl.when(same_zone).then(clock(end) - clock(start)).dt.total_microseconds()
    elapsed = flows.select(on_clock).to_series()
    if elapsed.has_nulls():
        return flows.select(_time("flow.end") - _time("flow.start")).to_series()
    return elapsed


def _time(name: str) -> pl.Expr:
    return (
        pl.col(name).str.to_datetime("%+", time_unit="us", strict=False, cache=False).dt.epoch("us")
    )


def describe(table: Table, options: ReadOptions) -> Table | None:
    """The roles of a flow's columns, in whatever format they were saved."""
    if "flow.pkts_toserver" not in table.cells.columns:
        return None
    cells = table.cells
    absent = [name for name in _ICMP if name not in cells.columns]
    return replace(
        table,
        cells=cells.with_columns(pl.lit(None, pl.String).alias(name) for name in absent),
        format="suricata",
        target="label",
        label_columns=("label",),
        id="flow_id",
        carried=CARRIED,
        excluded={} if options.verdicts else {"flow.alerted": "is Suricata's own verdict"},
        kinds=KINDS,
        sensor="suricata",
    )


FORMAT = Format("suricata", recognises, read, describe=describe)
