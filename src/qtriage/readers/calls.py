"""Call lists inside a table: a column of joined names, or one call a column."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from qtriage.readers.names import header_names
from qtriage.readers.table import Table

CALLS = "api"
"""The name of the call list, whichever layout it came from."""
_STEP = re.compile(r"(|(?:t|api|call|step)[ _]?)(\d{1,9})", re.IGNORECASE)
_FEWEST_STEPS = 3
_ROWS_WORTH_COMPARING = 1000
_ROWS_SEARCHED = 200
_CALL_NAME = r"^\s*[A-Za-z_][\w.@?$]{3,}\s*$"
_NO_CALL = r"(?i)^(nan|null|none|na|n/a|-|\?)?$"
_SEPARATORS = [*",;|\t\r\n\v\f\xa0[]'\""]
"""Besides spaces. Brackets and quotes are what pandas leaves when it saves lists as CSV."""


def split_calls(text: pl.Series) -> pl.Series:
    """Each cell as a list of its calls.

    >>> split_calls(pl.Series(["a,b c", "['a', 'b']", "a|b;c", ""])).to_list()
    [['a', 'b', 'c'], ['a', 'b'], ['a', 'b', 'c'], []]
    """
    if len(text) < _ROWS_WORTH_COMPARING:
        return _split(text)
    # The samples of a family often make the very same calls.
    rows = text.to_frame("text").with_row_index("row")
    first = rows.select(pl.first("row").over("text")).to_series().to_numpy()
    distinct, copies = np.unique(first, return_inverse=True)
    return _split(text.gather(distinct)).gather(copies)


def _split(text: pl.Series) -> pl.Series:
    if text.str.contains_any(_SEPARATORS).any():
        text = text.str.replace_many(_SEPARATORS, [" "])
    calls = text.str.split(" ")
    has_blanks = (calls.explode(empty_as_null=False) == "").any()
    return calls.list.filter(pl.element() != "") if has_blanks else calls


def step_columns(columns: Sequence[str]) -> list[str]:
    """Columns numbered without a gap, such as `t_0` to `t_99`, and the unnamed ones after them."""
    hits = [hit for hit in map(_STEP.fullmatch, columns) if hit]
    steps = {int(hit[2]): hit[0] for hit in hits if hit[1].lower() == hits[0][1].lower()}
    if len(steps) < _FEWEST_STEPS or min(steps) > 1 or max(steps) - min(steps) >= len(steps):
        return []
    after = columns[columns.index(steps[max(steps)]) + 1 :]
    return [steps[n] for n in sorted(steps)] + [n for n in after if n.startswith("Unnamed: ")]


def holds_calls(steps: pl.DataFrame) -> bool:
    """Bare numbers also head ordinary features, so under them only names count as calls."""
    first_step = steps.to_series()
    first = first_step.cast(pl.String).drop_nulls()
    if first_step.name.isdigit():
        return first.str.contains(_CALL_NAME).sum() > first.len() / 2 and not _has_numbers(steps)
    if not first_step.name.lower().startswith(("t_", "api", "call")):
        return first.str.contains(_CALL_NAME).all()
    return not first.str.contains(r"\d\.\d*[1-9]").any()


def _has_numbers(steps: pl.DataFrame) -> bool:
    """Beyond the one number with which short lists may be padded."""
    cells = pl.concat(steps.head(_ROWS_SEARCHED).cast(pl.String).get_columns()).drop_nulls()
    counts = cells.cast(pl.Float64, strict=False).drop_nulls().drop_nans().unique_counts().sort()
    return counts[:-1].sum() > len(cells) / 100


def gather(table: Table, steps: list[str]) -> Table:
    """Replace the step columns by one list, without its empty tail."""
    cells = table.cells
    rest = cells.drop(steps)
    name = header_names([*rest.columns, CALLS])[-1]
    # pandas writes the ids of a ragged table as 112.0.
    call = pl.element().str.strip_chars().str.strip_suffix(".0")
    calls = pl.concat_list(pl.selectors.by_name(steps).cast(pl.String)).list.drop_nulls()
    calls = calls.list.eval(call).list.filter(~pl.element().str.contains(_NO_CALL))
    cells = rest.hstack(cells.select(calls.alias(name)))
    return replace(table, cells=cells, kinds={**table.kinds, name: "calls"})
