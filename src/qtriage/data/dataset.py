"""`qtriage.read`: files to typed columns, for use from Python."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from qtriage.data.roles import ColumnChoice, infer_columns, read_with_roles
from qtriage.readers import Paths, ReadOptions, Table
from qtriage.readers.names import literal_name
from qtriage.schema.identifiers import EMPTY, UNIQUE, is_row_id
from qtriage.schema.inference import ON_REQUEST, Inferred
from qtriage.schema.kinds import cast_column
from qtriage.schema.label_leaks import BY_VALUES_ALONE
from qtriage.schema.number_style import describe_marks, plain
from qtriage.wording import counted

_CHANCE_REASONS = (EMPTY, UNIQUE, *BY_VALUES_ALONE)
"""A small test file can show these in an honest feature. Such columns stay, for `fit` to judge."""


class Features(pl.DataFrame):
    """A frame that remembers what it was read from, so that a model fitted on it does too.

    A selection of its rows remembers as well. Any other operation gives a frame that does not.
    """

    read_as: Table | None = None
    """The table that it came from, without rows."""
    other_ids: pl.DataFrame | None = None
    """The id column and after it the rows' other ids, such as a report's `sha256`."""

    def __getitem__(self, key: Any) -> Any:
        return self._remembering(super().__getitem__(key))

    def filter(self, *predicates: Any, **constraints: Any) -> Any:
        return self._remembering(super().filter(*predicates, **constraints))

    def __reduce__(self) -> tuple[Any, ...]:
        return _features, (self.get_columns(), self.read_as, self.other_ids)

    def _remembering(self, part: Any) -> Any:
        is_rows = isinstance(part, pl.DataFrame) and part.columns == self.columns
        return _features(part, self.read_as, self.other_ids) if is_rows else part


def _features(
    columns: Any, read_as: Table | None, other_ids: pl.DataFrame | None = None
) -> Features:
    features = Features(columns)
    features.read_as, features.other_ids = read_as, other_ids
    return features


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
    `label_rules`, `label_map`, `verdicts`) are those of `qtriage train`. Unreadable rows are left
    out with a warning, and so are unlabelled rows among labelled ones.
    """
    table = read_with_roles(paths, ReadOptions(**options), ColumnChoice.of(drop, keep))
    has_labels = table.labels.count() > 0
    table = table.labelled() if has_labels else table
    if table.left_out:
        message = f"Left out {counted(table.left_out, 'row')}. The result's notes say why."
        warnings.warn(message, stacklevel=2)
    found, cells = infer_columns(table), table.cells
    dropped = {
        name: why for name, why in found.schema.dropped.items() if why not in _CHANCE_REASONS
    }
    typed = [_typed(name, table, found) for name in cells.columns if name not in dropped]
    names = pl.DataFrame(schema=dict.fromkeys(cells.columns, pl.String))
    read_as = replace(table.take(np.arange(0)), cells=names, excluded=dropped, notes=())
    return Dataset(
        X=_features(typed, read_as, _other_ids(table, dropped)),
        y=table.labels.alias(table.target or "") if has_labels else None,
        ids=None if table.ids is None else table.ids.cast(pl.String),
        others=pl.DataFrame([cells[name] for name in dropped] or None, height=cells.height),
        dropped=dropped,
        format=table.format,
        notes=(*table.notes, *describe_marks(found.marks)),
    )


def _other_ids(table: Table, dropped: dict[str, str]) -> pl.DataFrame | None:
    names = [
        name
        for name, why in dropped.items()
        if is_row_id(name) and name != table.id and why != ON_REQUEST
    ]
    if table.ids is None or not names:
        return None
    return pl.DataFrame([table.ids.cast(pl.String), *(table.cells[name] for name in names)])


def _typed(name: str, table: Table, found: Inferred) -> pl.Series:
    """A type that `fit` reads as the same kind, and that loses nothing another model may need."""
    feature = literal_name(name)
    kind = found.schema.kinds.get(feature)
    if kind == "calls":
        return found.features[feature]
    if kind == "category":
        return found.features[feature].cast(pl.Categorical)
    cells = (
        plain(table.cells[name], found.marks[name]) if name in found.marks else table.cells[name]
    )
    is_plain = kind == "number" and feature not in (found.schema.units or ())
    if is_plain and (name in table.kinds or feature not in found.bad_cells):
        return cast_column(cells, "number").values
    return cells
