"""The flow events of Suricata's eve.json."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from qtriage.readers import json_lines
from qtriage.readers.options import ReadOptions
from qtriage.readers.protocol import Format
from qtriage.readers.source import Source
from qtriage.readers.table import PROBLEM, Kind, Table

_COUNTS = ["pkts_toserver", "pkts_toclient", "bytes_toserver", "bytes_toclient"]
_TOP = ["flow_id", "src_ip", "src_port", "dest_ip", "dest_port", "proto", "app_proto"]
_SECTIONS = {
    "flow": [*_COUNTS, "start", "end", "state", "reason", "alerted"],
    "tcp": ["tcp_flags_ts", "tcp_flags_tc", "state"],
}
_CATEGORIES = ["dest_port", "proto", "app_proto", "flow.state", "flow.reason"]
KINDS: dict[str, Kind] = {
    **dict.fromkeys([*_CATEGORIES, *(f"tcp.{name}" for name in _SECTIONS["tcp"])], "category"),
    **dict.fromkeys(["duration", *(f"flow.{name}" for name in _COUNTS)], "number"),
}
CARRIED = ("flow.start", "flow.end", "src_ip", "src_port", "dest_ip")


def recognises(source: Source, options: ReadOptions) -> bool:
    return any(
        "event_type" in keys and keys & {"flow_id", "stats", "flow"}
        for keys in json_lines.first_keys(source)
    )


def read(source: Source, options: ReadOptions) -> Iterator[Table]:
    own = {*_TOP, *_SECTIONS, "event_type", "duration"}
    added = [
        name
        for name in dict.fromkeys(["label", options.target, options.id, options.on])
        if name and name not in own and name.partition(".")[0] not in _SECTIONS
    ]
    schema: dict[str, pl.DataType] = dict.fromkeys([*_TOP, "event_type", *added], pl.String())
    schema |= {name: pl.Struct(dict.fromkeys(keys, pl.String)) for name, keys in _SECTIONS.items()}
    others, flows = 0, pl.DataFrame()
    for events in json_lines.frames(source, schema):
        is_bad = pl.col(PROBLEM).is_not_null() if PROBLEM in events.columns else False
        flows = events.filter((pl.col("event_type") == "flow") | is_bad).drop("event_type")
        others += events.height - flows.height
        flows = flows.drop(name for name in added if flows[name].is_null().all())
        # The event's own timestamp is when the flow timed out, or worse.
        elapsed = _time("flow.end") - _time("flow.start")
        flows = flows.with_columns(duration=(elapsed.cast(pl.Float64) / 1e6).round(6))
        yield Table(flows, "suricata")
    if others:
        note = f"{source.name}: {others:,} events are not flows and were left out."
        yield Table(flows.clear().drop(PROBLEM, strict=False), "suricata", notes=(note,))


def _time(name: str) -> pl.Expr:
    return (
        pl.col(name).str.to_datetime("%+", time_unit="us", strict=False, cache=False).dt.epoch("us")
    )


def describe(table: Table, options: ReadOptions) -> Table | None:
    """The roles of a flow's columns, in whatever format they were saved."""
    if "flow.pkts_toserver" not in table.cells.columns:
        return None
    return replace(
        table,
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
