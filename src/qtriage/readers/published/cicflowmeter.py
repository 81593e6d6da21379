"""CICFlowMeter's flows. Its three header dialects are all renamed to that of CIC-IDS2017."""

import re
from collections.abc import Iterable
from dataclasses import replace

import polars as pl

from qtriage.readers.names import find_column, header_names
from qtriage.readers.table import Table

_SPREADS = ("Mean", "Std", "Max", "Min")
_EACH_WAY = (
    "Total Length of {} Packets",
    *(f"{{}} Packet Length {spread}" for spread in _SPREADS),
    *(f"{{}} IAT {spread}" for spread in ("Total", *_SPREADS)),
    *("{} PSH Flags", "{} URG Flags", "{} Header Length", "{} Packets/s", "Avg {} Segment Size"),
    *("{} Avg Bytes/Bulk", "{} Avg Packets/Bulk", "{} Avg Bulk Rate"),
    *("Subflow {} Packets", "Subflow {} Bytes"),
)
CARRIED = ("Flow ID", "Source IP", "Source Port", "Destination IP", "Timestamp")
NAMES = (
    *CARRIED,
    *("Destination Port", "Protocol", "Flow Duration", "Flow Bytes/s", "Flow Packets/s"),
    *("Total Fwd Packets", "Total Backward Packets", "Down/Up Ratio", "Average Packet Size"),
    *("Min Packet Length", "Max Packet Length"),
    *(f"Packet Length {spread}" for spread in ("Mean", "Std", "Variance")),
    *(name.format(way) for way in ("Fwd", "Bwd") for name in _EACH_WAY),
    *(f"{name} {spread}" for name in ("Flow IAT", "Active", "Idle") for spread in _SPREADS),
    *(f"{flag} Flag Count" for flag in ("FIN", "SYN", "RST", "PSH", "ACK", "URG", "CWE", "ECE")),
    *("Init_Win_bytes_forward", "Init_Win_bytes_backward"),
    *("act_data_pkt_fwd", "min_seg_size_forward", "Fwd Header Length.1"),
)
JAVA, PYTHON = "CICFlowMeter", "Python cicflowmeter"
"""The Python port has the same columns, but counts whole frames and, in most versions, seconds."""
_ORDERS = {
    JAVA: [
        "Total Fwd Packets",
        "Flow Bytes/s",
        "Flow IAT Mean",
        "Fwd Header Length",
        "Fwd Packets/s",
    ],
    PYTHON: [
        "Flow Bytes/s",
        "Fwd Packets/s",
        "Total Fwd Packets",
        "Fwd Header Length",
        "Flow IAT Mean",
    ],
}
_SHORT_FORMS = dict(
    pair.split("=")
    for pair in """
        tot=total pkt=packet pkts=packet packets=packet len=length byts=bytes cnt=count
        forward=fwd backward=bwd average=avg seg=segment var=variance b=bulk blk=bulk
        src=source dst=destination cwr=cwe
    """.split()
)


def _words(name: str) -> tuple[str, ...]:
    """The dialects differ in abbreviations and in word order only."""
    words = re.findall(r"[a-z0-9]+", name.lower().replace("totlen", "total length"))
    return tuple(sorted(_SHORT_FORMS.get(word, word) for word in words if word != "of"))


_BY_WORDS = {_words(name): name for name in NAMES}


def tool_by_order(names: Iterable[str]) -> str | None:
    """Which tool writes its columns in this order. Renaming them leaves that as it is."""
    order = [name for name in names if name in _ORDERS[JAVA]]
    return next((tool for tool in _ORDERS if order == _ORDERS[tool]), None)


def describe(table: Table) -> Table | None:
    cells = table.cells
    if cells.width > 200 or sum(_words(name) in _BY_WORDS for name in cells.columns) < 60:
        return None
    names = header_names(_BY_WORDS.get(_words(name), name) for name in cells.columns)
    renamed = {old: new for old, new in zip(cells.columns, names, strict=True) if old != new}
    cells = cells.rename(renamed)
    label = find_column(names, "Label")
    if label and cells[label].dtype == pl.String:
        # The dash in "Web Attack - XSS" is published in three encodings, one of them broken.
        name = pl.col(label).str.replace(" [\u2013\ufffd\x96] ", " - ")
        cells = cells.with_columns(pl.when(name.str.strip_chars() != "NeedManualLabel").then(name))
    note = "CICFlowMeter's columns are given their CIC-IDS2017 names, such as 'Total Fwd Packets'."
    return replace(
        table,
        cells=cells,
        format="cicflowmeter",
        target=label,
        label_columns=(label,) if label else (),
        carried=CARRIED,
        excluded={"Fwd Header Length.1": "repeats Fwd Header Length"},
        kinds={"Destination Port": "category", "Protocol": "category"},
        sensor=tool_by_order(names) or (PYTHON if "flow_byts_s" in renamed else JAVA),
        notes=(*table.notes, note) if renamed else table.notes,
    )
