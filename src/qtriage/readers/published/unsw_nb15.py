"""UNSW-NB15 (Moustafa and Slay 2015): the split files, and the raw ones without a header."""

import re
from dataclasses import replace

import polars as pl

from qtriage.readers.names import find_column
from qtriage.readers.table import Table

# Spelt as in the split files, where those have the column.
RAW_COLUMNS = """
    srcip sport dstip dsport proto state dur sbytes dbytes sttl dttl sloss dloss service sload
    dload spkts dpkts swin dwin stcpb dtcpb smean dmean trans_depth response_body_len sjit djit
    stime ltime sinpkt dinpkt tcprtt synack ackdat is_sm_ips_ports ct_state_ttl ct_flw_http_mthd
    is_ftp_login ct_ftp_cmd ct_srv_src ct_srv_dst ct_dst_ltm ct_src_ltm ct_src_dport_ltm
    ct_dst_sport_ltm ct_dst_src_ltm attack_cat label
""".split()


def raw_columns(first_row: list[str]) -> list[str] | None:
    if len(first_row) == len(RAW_COLUMNS) and re.fullmatch(r"(\d+\.){3}\d+", first_row[0].strip()):
        return RAW_COLUMNS
    return None


def describe(table: Table) -> Table | None:
    cells = table.cells
    if not {"sttl", "ct_state_ttl", "ct_srv_dst"} <= {name.lower() for name in cells.columns}:
        return None
    category, label = find_column(cells.columns, "attack_cat"), find_column(cells.columns, "label")
    if category:
        name = pl.col(category).cast(pl.String).str.strip_chars()
        name = name.replace(["Backdoors", ""], ["Backdoor", None])
        if label:
            is_normal = pl.col(label).cast(pl.String).str.strip_chars() == "0"
            name = name.fill_null(pl.when(is_normal).then(pl.lit("Normal")))
        cells = cells.with_columns(name)
    return replace(
        table,
        cells=cells,
        format="unsw-nb15",
        target=category or label,
        label_columns=tuple(name for name in (category, label) if name),
        id="id",
        carried=("srcip", "sport", "dstip", "stime", "ltime"),
        kinds={"dsport": "category"},
    )
