"""`qtriage.queue`: what to look at first."""

import warnings
from collections.abc import Sequence
from typing import Any

import polars as pl

from qtriage.analyst.inputs import model_of, tables_of
from qtriage.analyst.queue.ranking import MOST_GROUPS, rank
from qtriage.readers import ReadOptions


def queue(
    model: Any,
    data: Any,
    *,
    by: str | None = None,
    top: int | None = None,
    benign: str | Sequence[str] = (),
    **options: Any,
) -> pl.DataFrame:
    """Conversations, hosts, a column's groups or single rows, the most urgent first.

    `model` is a fitted estimator or its folder. `data` is paths, a frame, or what `read` gave.
    `by` is ``"conversation"``, ``"host"`` or a column, and `benign` names the harmless classes
    where their names do not tell. The other options are those of `read`. docs/queue.md describes
    the columns.
    """
    trained = model_of(model)
    reading = ReadOptions(**options, keep_bad_rows=True, carry=(by,) if by else ())
    named = list(map(str, benign)) if isinstance(benign, list | tuple | set) else [str(benign)]
    tables = tables_of(trained, data, reading)
    found = rank(trained, tables, by, MOST_GROUPS if top is None else top, named, reading.id)
    for warning in found.warnings:
        warnings.warn(warning, stacklevel=2)
    if top is None and found.groups > MOST_GROUPS:
        warnings.warn(f"{found.summary()} Raise `top` for more.", stacklevel=2)
    return found.frame
