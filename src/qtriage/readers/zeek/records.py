"""The records of any Zeek log, TSV or JSON, as the text that its TSV would hold."""

from collections.abc import Collection, Iterator

import polars as pl

from qtriage.readers import json_lines
from qtriage.readers.source import Source
from qtriage.readers.zeek import tsv
from qtriage.readers.zeek.conn import respelt


def is_json(source: Source) -> bool:
    return source.head().lstrip().startswith(b"{") or bool(json_lines.first_keys(source))


def frames(
    source: Source, schema: json_lines.Schema | None = None, features: Collection[str] = ()
) -> Iterator[pl.DataFrame]:
    """`schema` spares parsing the other fields of JSON."""
    if is_json(source):
        return map(_as_in_tsv, map(respelt, json_lines.frames(source, schema, features)))
    return map(respelt, tsv.frames(source))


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
