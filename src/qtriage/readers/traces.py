"""Plain text of calls: one trace a line, or one trace a file."""

import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from qtriage.readers.calls import CALLS, split_calls, step_columns
from qtriage.readers.header import find_opening, sample_lines
from qtriage.readers.names import is_call_column, is_label_column
from qtriage.readers.options import ReadOptions
from qtriage.readers.protocol import Format, Samples
from qtriage.readers.published import columns_without_header
from qtriage.readers.source import Source
from qtriage.readers.table import Table

_SAMPLE_CHARACTERS = 2000
_NAMED_SHARE = 0.7
_ID = re.compile(r"\d+")
_NAME = re.compile(r"[A-Za-z_?][\w.@?$!:#-]*|\w+\.[A-Za-z_][\w.]*")


def recognises(source: Source, options: ReadOptions) -> bool:
    """Nothing but call names or nothing but ids, and not laid out as a table."""
    lines = [line.strip() for line in sample_lines(source.head()) if line.strip()]
    rows = [re.split(r"[\s,]+", line[:_SAMPLE_CHARACTERS].strip(",")) for line in lines]
    tokens = [token for row in rows for token in row if token]
    are_ids = all(map(_ID.fullmatch, tokens))
    widths = {line.count(",") + line.count("\t") for line in lines}
    # Where no comma or tab suggests a table, a few odd names can pass.
    needed = len(tokens) * (_NAMED_SHARE if widths == {0} else 1)
    if not tokens or not (are_ids or sum(bool(_NAME.fullmatch(t)) for t in tokens) >= needed):
        return False
    first = rows[0]
    if any(is_label_column(name) or is_call_column(name) for name in first) or step_columns(first):
        return False
    if len(tokens) == len(rows) and not source.in_folder and ".csv" in source.name.lower():
        return False  # One word a line: only the name tells a single column from a single trace.
    if len(widths) > 1 and not are_ids:
        return _recur(rows) or len(widths) > 2
    if len(widths) > 1 or widths == {0}:
        return True
    opening = find_opening(source.head())
    if opening and columns_without_header(opening.rows[0]):
        return False
    if are_ids:
        return bool(options.labels or options.names or source.in_folder)
    return _recur(rows) or (len(rows) == 1 and source.in_folder and not source.id.endswith("sv"))


def _recur(rows: list[list[str]]) -> bool:
    """Calls come again, and a header's names do not."""
    first = set(rows[0])
    return len(first) < len(rows[0]) or any(
        first.intersection(row) for row in rows[1:] if row != rows[0]
    )


def is_one_sample(source: Source) -> bool:
    """A file in a folder, or one with a single line or a single call on each line."""
    lines = [line for line in sample_lines(source.head(1 if source.live else 2)) if line.strip()]
    if len(lines) == 1 and not source.live:
        return True
    return (
        source.in_folder or (split_calls(pl.Series(lines, dtype=pl.String)).list.len() <= 1).all()
    )


def record(source: Source, options: ReadOptions) -> dict[str, Any]:
    trace = source.document().decode().strip().replace("\n", " ")
    return {CALLS: split_calls(pl.Series([trace]))[0]}


def read(source: Source, options: ReadOptions) -> Iterator[Table]:
    """An empty line between traces is a sample without calls: labels may be matched by line."""
    blank = b""
    for block in source.blocks():
        body = block.rstrip()
        if body:
            lines = pl.Series(CALLS, (blank + body).decode().split("\n"))
            yield Table(split_calls(lines).to_frame(), "traces", kinds={CALLS: "calls"})
            blank = b"\n" * (block.count(b"\n", len(body)) - 1)
        else:
            blank += b"\n" * block.count(b"\n")


FORMAT = Format(
    "traces",
    recognises,
    read,
    Samples(
        record,
        lambda options: {CALLS: pl.List(pl.String)},
        is_one=is_one_sample,
        claims=lambda source: not source.start().strip(),
    ),
)
