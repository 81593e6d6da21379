"""Zeek's conn.log, as TSV or JSON, with the labels that IoT-23 and Slips add."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import polars as pl

from qtriage.errors import DataError
from qtriage.readers import json_lines
from qtriage.readers.names import find_column, header_names
from qtriage.readers.options import ReadOptions
from qtriage.readers.protocol import Format
from qtriage.readers.rows import RowParser
from qtriage.readers.source import Source
from qtriage.readers.table import PROBLEM, Kind, Table

FIELDS = """
    ts uid id.orig_h id.orig_p id.resp_h id.resp_p proto service duration orig_bytes resp_bytes
    conn_state local_orig local_resp missed_bytes history orig_pkts orig_ip_bytes resp_pkts
    resp_ip_bytes tunnel_parents
""".split()
CARRIED = ("ts", "id.orig_h", "id.orig_p", "id.resp_h")
EXCLUDED = {
    "tunnel_parents": "holds the ids of other connections",
    "ip_proto": "repeats proto, and only newer logs have it",
}
_CATEGORIES = "id.resp_p proto service conn_state local_orig local_resp history".split()
KINDS: dict[str, Kind] = {
    name: "category" if name in _CATEGORIES else "number"
    for name in FIELDS
    if name not in (*CARRIED, *EXCLUDED, "uid")
}
_DEFAULT_FIELDS = {
    20: [name for name in FIELDS if name != "local_resp"],
    21: FIELDS,
    22: [*FIELDS, "ip_proto"],
}
_DIRECTIVE = re.compile(rb"(#(?:[a-z# ].*)?)(?:\n|$)")
_BARE_ROW = re.compile(rb"\d+\.\d+\t\w+\t[\da-f.:]+\t\d+\t[\da-f.:]+\t\d+\t[a-z_]+\t")
_ESCAPE = re.compile(rb"\\x([0-9a-fA-F]{2})|\\(\\)")


def recognises(source: Source, options: ReadOptions) -> bool:
    head = source.head()
    header = re.search(rb"^#(separator |fields\s+ts\s)", head[:4096], re.MULTILINE)
    return bool(
        header or _BARE_ROW.match(head) or any(map(_is_conn, json_lines.first_keys(source)))
    )


def _is_conn(keys: set[str]) -> bool:
    return {"id.orig_h", "conn_state"} <= keys


def read(source: Source, options: ReadOptions) -> Iterator[Table]:
    is_json = source.head().startswith(b"{") or bool(json_lines.first_keys(source))
    frames = (
        map(_as_in_tsv, json_lines.frames(source)) if is_json else _Log(source.name).frames(source)
    )
    standard = pl.DataFrame(schema=dict.fromkeys(FIELDS, pl.String))
    table, present = Table(standard, "zeek", header=not is_json), set()
    yield table
    for frame in frames:
        present.update(frame.columns)
        yield (table := replace(table, cells=pl.concat([standard, frame], how="diagonal_relaxed")))
    if present and (missing := [name for name in FIELDS if name not in present]):
        yield table.closing(f"{source.name}: has no {', '.join(missing)}; read as unset.")


def describe(table: Table, options: ReadOptions) -> Table | None:
    """The roles of conn.log's columns, in whatever format they were saved."""
    cells = table.cells
    if not _is_conn(set(cells.columns)):
        return None
    cells = cells.rename({"detailedlabel": "detailed-label"}, strict=False)
    label, detail = (
        find_column(cells.columns, "label"),
        find_column(cells.columns, "detailed-label"),
    )
    if label:
        coarse = pl.col(label).cast(pl.String)
        cells = cells.with_columns(pl.when(coarse.str.to_lowercase() != "unknown").then(coarse))
    if label and detail:
        fine = pl.col(detail).cast(pl.String).replace(["-", "(empty)"], [None, None])
        benign = pl.when(coarse.str.to_lowercase() == "benign").then(coarse)
        cells = cells.with_columns(pl.when(coarse.is_not_null()).then(fine.fill_null(benign)))
    return replace(
        table,
        cells=cells,
        format="zeek",
        target=label or detail,
        label_columns=tuple(name for name in (label, detail) if name),
        id="uid",
        carried=CARRIED,
        excluded=EXCLUDED,
        kinds=KINDS,
        sensor="zeek",
    )


@dataclass
class _Log:
    """What the `#` lines have said so far. Each header of a concatenated log says it anew."""

    name: str
    separator: str = "\t"
    markers: dict[str, str] = field(default_factory=lambda: {"unset": "-", "empty": "(empty)"})
    fields: list[str] = field(default_factory=list)
    spaced: bool = False
    line: int = 0

    def frames(self, source: Source) -> Iterator[pl.DataFrame]:
        for block in source.blocks():
            start = 0
            for directive in _DIRECTIVE.finditer(block) if b"#" in block else ():
                if block[directive.start() - 1 : directive.start()] in (b"", b"\n"):
                    yield from self._rows(block[start : directive.start()])
                    self._take(directive[1].decode())
                    start = directive.end()
            yield from self._rows(block[start:])

    def _take(self, directive: str) -> None:
        self.line += 1
        key, _, value = re.sub(r"^(#\w+).", r"\1 ", directive).partition(" ")
        if key == "#separator":
            self.separator = _unescape(value.strip(" "))
            if len(self.separator.encode()) != 1:
                raise DataError(f"{self.name}, line {self.line}: the separator must be one byte")
        elif key in ("#unset_field", "#empty_field"):
            self.markers[key[1:6]] = value.strip()
        elif key == "#fields":
            self.spaced = "   " in value  # IoT-23 joins its labels to the last field with spaces.
            self.fields = header_names(
                value.strip().replace("   ", self.separator).split(self.separator)
            )
            if not _is_conn(set(self.fields)):
                raise DataError(f"{self.name}, line {self.line}: is a Zeek log, but not conn.log")

    def _rows(self, block: bytes) -> Iterator[pl.DataFrame]:
        if not block or block.isspace():
            self.line += block.count(b"\n")
            return
        self.fields = self.fields or self._default_fields(block)
        if self.spaced:
            block = block.replace(b"   ", self.separator.encode())
        unset = list(self.markers.values())
        parser = RowParser(
            self.name, self.fields, self.separator, None, unset=unset, line=self.line
        )
        frame = parser.parse(block)
        self.line = parser.line
        yield (
            frame.with_columns(map(_unescaped, frame.drop(PROBLEM, strict=False)))
            if b"\\" in block
            else frame
        )

    def _default_fields(self, block: bytes) -> list[str]:
        """`tail -f` starts below the header."""
        width = block.lstrip(b"\n").partition(b"\n")[0].count(b"\t") + 1
        if width not in _DEFAULT_FIELDS:
            raise DataError(
                f"{self.name}: has no #fields line, and its {width} fields are not Zeek's default "
                "ones. Start from the top of the log, as `tail -n +1 -f` does"
            )
        return _DEFAULT_FIELDS[width]


def _unescape(cell: str) -> str:
    raw = _ESCAPE.sub(lambda hit: hit[2] or bytes.fromhex(hit[1].decode()), cell.encode())
    return raw.decode(errors="backslashreplace")


def _unescaped(cells: pl.Series) -> pl.Series:
    escaped = cells.filter(cells.str.contains("\\", literal=True)).unique().to_list()
    return cells.replace(escaped, list(map(_unescape, escaped))) if escaped else cells


def _as_in_tsv(frame: pl.DataFrame) -> pl.DataFrame:
    """JSON spells sets, booleans and times in its own ways."""
    frame = frame.with_columns(pl.col(pl.List(pl.String)).list.join(",").replace("", None))
    flags = pl.selectors.by_name("local_orig", "local_resp", require_all=False)
    frame = frame.with_columns(flags.replace({"true": "T", "false": "F"}))
    return frame.with_columns(_seconds(pl.col("ts"))) if "ts" in frame.columns else frame


def _seconds(time: pl.Expr) -> pl.Expr:
    iso = time.str.to_datetime("%+", time_unit="us", strict=False).dt.epoch("us").cast(pl.String)
    # Milliseconds have had 12 or 13 digits since 1973, and seconds will not for millennia.
    from_milliseconds = time.str.replace(r"^(\d{9,10})(\d{3})(?:\.(\d+))?$", "$1.$2$3")
    return iso.str.replace(r"(\d{6})$", ".$1").fill_null(from_milliseconds)


FORMAT = Format("zeek", recognises, read, describe=describe)
