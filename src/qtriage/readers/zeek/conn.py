"""What the columns of conn.log mean, with the labels that IoT-23 and Slips add."""

import re
from collections.abc import Iterable
from dataclasses import replace

import polars as pl

from qtriage.readers.host_names import NAME
from qtriage.readers.names import find_column, name_key
from qtriage.readers.options import ReadOptions
from qtriage.readers.table import PROBLEM, Kind, Table

FIELDS = """
    ts uid id.orig_h id.orig_p id.resp_h id.resp_p proto service duration orig_bytes resp_bytes
    conn_state local_orig local_resp missed_bytes history orig_pkts orig_ip_bytes resp_pkts
    resp_ip_bytes tunnel_parents
""".split()
CARRIED = ("ts", "id.orig_h", "id.orig_p", "id.resp_h", NAME)
EXCLUDED = {
    "tunnel_parents": "holds the ids of other connections",
    "ip_proto": "repeats proto, and only newer logs have it",
}
SITE_FIELD = "is no standard field of conn.log, so other sites' logs lack it"
NO_CONNECTION = "is a record of another Zeek log, and not a connection"
_ICMP = {"icmp_type": "id.orig_p", "icmp_code": "id.resp_p"}
"""Zeek logs these in place of the ports."""
_CATEGORIES = "id.resp_p proto service conn_state local_orig local_resp history".split()
KINDS: dict[str, Kind] = {
    name: "category" if name in (*_CATEGORIES, *_ICMP) else "number"
    for name in (*FIELDS, *_ICMP)
    if name not in (*CARRIED, *EXCLUDED, "uid")
}
_ONLY_IN_CONN = ("conn_state", "missed_bytes", "orig_pkts", "orig_bytes")
_SPELLINGS = {name_key(name.replace(".", "")): name for name in FIELDS}
_SPELLINGS["detailedlabel"] = "detailed-label"
_NO_LABELS = ["unknown", "background"]
_JOINED_LABELS = re.compile(r"tunnel_parents\s+label\s+detailed-?label")


def _key(name: str) -> str:
    return name_key(name).replace(".", "")


def has_connections(columns: Iterable[str]) -> bool:
    keys = set(map(_key, columns))
    return {"idorigh", "connstate"} <= keys


def is_wanted_as_it_is(options: ReadOptions) -> bool:
    """0.1.0 took a log with `id_resp_p` for a plain table, and its models need it read so."""
    return "id_resp_p" in options.features


def respelt(cells: pl.DataFrame) -> pl.DataFrame:
    """With the standard names, which a site can have written as `id_orig_h`."""
    present = set(cells.columns)
    spellings = {_SPELLINGS.get(_key(name), name): name for name in reversed(cells.columns)}
    renamed = {old: new for new, old in spellings.items() if new not in present}
    return cells.rename(renamed) if renamed else cells


def other_records(cells: pl.DataFrame) -> pl.Series:
    """Which rows come from dns.log or another log. A line that could not be read is none."""
    if "conn_state" in cells.columns and not cells["conn_state"].has_nulls():
        return cells["conn_state"].is_null()
    is_other = pl.repeat(True, cells.height, eager=True)
    for name in (*_ONLY_IN_CONN, PROBLEM):
        if name in cells.columns:
            is_other &= cells[name].is_null()
    if "_path" in cells.columns:
        is_other &= cells["_path"].cast(pl.String).ne_missing("conn")
    return is_other


def with_problem(cells: pl.DataFrame, rows: pl.Series, problem: str) -> pl.DataFrame:
    earlier = pl.col(PROBLEM) if PROBLEM in cells.columns else None
    return cells.with_columns(pl.when(rows).then(pl.lit(problem)).otherwise(earlier).alias(PROBLEM))


def sorted_services(services: str) -> str:
    """Zeek lists a connection's protocols in an order that has changed between its versions.

    >>> sorted_services("ssl,http")
    'http,ssl'
    """
    return ",".join(sorted(services.split(",")))


def describe(table: Table, options: ReadOptions) -> Table | None:
    """The roles of conn.log's columns, in whatever format they were saved."""
    if not has_connections(table.cells.columns) or is_wanted_as_it_is(options):
        return None
    cells = _with_labels_apart(table.cells, options.target)
    cells = respelt(cells)
    if (others := other_records(cells)).any():
        cells = with_problem(cells, others, NO_CONNECTION)
    label = find_column(cells.columns, "label")
    detail = find_column(cells.columns, "detailed-label")
    labels = tuple(name for name in (label, detail) if name)
    known = {*FIELDS, *_ICMP, *labels, NAME, PROBLEM}
    # What is added to a converted table is its maker's, but for Zeek's `_` extension fields.
    site_fields = [
        name
        for name in cells.columns
        if name not in known and (table.format == "zeek" or name.startswith("_"))
    ]
    return replace(
        table,
        cells=_with_clean_labels(_with_icmp(_with_one_service_order(cells)), label, detail),
        format="zeek",
        target=label or detail,
        label_columns=labels,
        id="uid",
        carried=CARRIED,
        excluded=dict.fromkeys(site_fields, SITE_FIELD) | EXCLUDED,
        kinds=KINDS,
        sensor="zeek",
    )


def _with_labels_apart(cells: pl.DataFrame, target: str | None) -> pl.DataFrame:
    """IoT-23 joins its labels to the last field with spaces, and a conversion keeps them so."""
    joined = next(filter(_JOINED_LABELS.fullmatch, cells.columns), None)
    if joined is None or joined == target:
        return cells
    parts = cells[joined].cast(pl.String).str.extract_groups(r"^\s*(\S+)\s+(\S+)\s+(.*\S)")
    fields = parts.struct.rename_fields(joined.split()).struct.unnest()
    unset = ["-", "(empty)"]
    return cells.drop(joined).with_columns(fields.select(pl.all().replace(unset, None)))


def _with_one_service_order(cells: pl.DataFrame) -> pl.DataFrame:
    if cells.schema.get("service") not in (pl.String, pl.Categorical):
        return cells
    services = cells["service"].cast(pl.String)
    several = services.filter(services.str.contains(",", literal=True)).unique().to_list()
    if not several:
        return cells
    return cells.with_columns(services.replace(several, list(map(sorted_services, several))))


def _with_icmp(cells: pl.DataFrame) -> pl.DataFrame:
    if not {"proto", *_ICMP.values()} <= set(cells.columns):
        return cells
    is_icmp = cells["proto"].cast(pl.String) == "icmp"
    return cells.with_columns(
        pl.when(is_icmp).then(port).alias(name) for name, port in _ICMP.items()
    )


def _with_clean_labels(cells: pl.DataFrame, label: str | None, detail: str | None) -> pl.DataFrame:
    if label is None:
        return cells
    coarse = pl.col(label).cast(pl.String)
    plain = coarse.str.strip_chars().str.to_lowercase()
    cells = cells.with_columns(pl.when(~plain.is_in(_NO_LABELS)).then(coarse))
    if detail is None:
        return cells
    fine = pl.col(detail).cast(pl.String).replace(["-", "(empty)"], [None, None])
    benign = pl.when(plain == "benign").then(coarse)
    return cells.with_columns(pl.when(coarse.is_not_null()).then(fine.fill_null(benign)))
