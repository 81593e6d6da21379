"""`qtriage.read`: files to typed columns, for use from Python."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from qtriage.readers import Paths, ReadOptions
from qtriage.readers.names import literal_name
from qtriage.schema.identifiers import EMPTY, UNIQUE
from qtriage.schema.inference import Inferred
from qtriage.schema.kinds import cast_column
from qtriage.schema.label_leaks import RECODED
from qtriage.workflows.labelled import ColumnChoice, Rows, read_rows
from qtriage.workflows.wording import counted

_CHANCE_REASONS = (EMPTY, UNIQUE, RECODED)
"""A small test file can show these in an honest feature. Such columns stay, for `fit` to judge."""


@dataclass(frozen=True)
class Dataset:
    """Rows ready for an estimator's `fit` or `predict`."""

    X: pl.DataFrame
    y: pl.Series | None
    """Labels as text, or None for data that has none."""
    ids: pl.Series | None
    others: pl.DataFrame
    """The columns that are not in `X`, as they were read."""
    dropped: dict[str, str]
    """Why each of those is not in `X`."""
    format: str | None
    notes: tuple[str, ...]


def read(
    paths: Paths, *, drop: Sequence[str] = (), keep: Sequence[str] = (), **options: Any
) -> Dataset:
    """Read any files that the command reads, as the command reads them.

    `drop`, `keep` and the other options (`target`, `id`, `format`, `labels`, `meta`, `on`, `names`,
    `label_map`, `verdicts`) are those of `qtriage train`. Unreadable rows are left out with a
    warning, and so are unlabelled rows among labelled ones.
    """
    drop, keep = ([names] if isinstance(names, str) else names for names in (drop, keep))
    rows = read_rows(paths, ReadOptions(**options), ColumnChoice(drop, keep))
    has_labels = rows.labels.count() > 0
    rows = rows.labelled() if has_labels else rows
    if rows.left_out:
        message = f"Left out {counted(rows.left_out, 'row')}. The result's notes say why."
        warnings.warn(message, stacklevel=2)
    found = rows.infer_schema()
    dropped = {
        name: why for name, why in found.schema.dropped.items() if why not in _CHANCE_REASONS
    }
    return Dataset(
        X=pl.DataFrame(
            [_typed(name, rows, found) for name in rows.cells.columns if name not in dropped]
        ),
        y=rows.labels.alias(rows.source.target or "") if has_labels else None,
        ids=rows.ids,
        others=pl.DataFrame(
            [rows.cells[name] for name in dropped] or None, height=rows.cells.height
        ),
        dropped=dropped,
        format=rows.source.format,
        notes=rows.notes,
    )


def _typed(name: str, rows: Rows, found: Inferred) -> pl.Series:
    """A type that `fit` reads as the same kind, and that loses nothing another model may need."""
    feature = literal_name(name)
    kind = found.schema.kinds.get(feature)
    if kind == "calls":
        return found.features[feature]
    if kind == "category":
        return found.features[feature].cast(pl.Categorical)
    if kind == "number" and (name in rows.kinds or feature not in found.bad_cells):
        return cast_column(rows.cells[name], kind).values
    return rows.cells[name]
