"""Training rows from files of any size, in bounded memory."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from qtriage.encoders.tokens import factorise
from qtriage.learners.examples import Learner
from qtriage.learners.sampling import MAX_ROWS, first_of_each_class
from qtriage.readers import PROBLEM, Paths, ReadOptions, Table, concatenate, read_batches
from qtriage.workflows.labelled import (
    ColumnChoice,
    Rows,
    find_target,
    read_training_rows,
    sort_columns,
    training_rows,
)

SLACK = 1.25
"""Rows are thinned whenever this many times the budget are held."""


def read_within_budget(
    paths: Paths, reading: ReadOptions, choice: ColumnChoice, learner: Learner
) -> Rows:
    """The labelled rows or, well past the learner's `max_rows`, a weighted sample of them."""
    settings = learner.describe()
    if settings["model"] == "sharded":  # Its store keeps every row.
        return read_training_rows(paths, reading, choice)
    reservoir = _Reservoir(settings.get("max_rows", MAX_ROWS), settings["seed"], reading.target)
    table, weights = reservoir.fill(read_batches(paths, reading))
    return training_rows(replace(sort_columns(table, reading, choice), weights=weights))


class _Reservoir:
    """Each row draws a random key, and each label keeps the rows with its lowest keys."""

    def __init__(self, budget: int, seed: int, target: str | None) -> None:
        self.budget, self.target = budget, target
        self.rng = np.random.default_rng(seed)
        self.tables: list[Table] = []
        self.keys: list[np.ndarray] = []
        self.dropped: Counter[str] = Counter()

    def fill(self, batches: Iterable[Table]) -> tuple[Table, np.ndarray | None]:
        """The rows that were kept and, if any were not, the weight of each readable one."""
        for table in batches:
            self.tables.append(table)
            self.keys.append(self.rng.random(table.cells.height))
            if sum(map(len, self.keys)) > SLACK * self.budget:
                self._thin()
        if not self.dropped:
            return concatenate(self.tables), None
        self._thin()
        names, codes = factorise(self._labels().drop_nulls())
        weights = 1 + np.array([self.dropped[name] for name in names]) / np.bincount(codes)
        return concatenate(self.tables), weights[codes]

    def _labels(self) -> pl.Series:
        """As typed, and blank for none. Null for a row that could not be read."""
        labels = []
        for table in self.tables:
            cells = table.cells
            nulls = pl.Series(dtype=pl.String).clear(cells.height)
            target = find_target(table, self.target) if cells.height else None
            typed = (cells[target] if target else nulls).cast(pl.String).fill_null("")
            labels.append(typed.set(cells.get_column(PROBLEM, default=nulls).is_not_null(), None))
        return pl.concat(labels)

    def _thin(self) -> None:
        names, codes = factorise(self._labels())
        order = np.argsort(np.concatenate(self.keys))
        order = order[codes[order] >= 0]  # Unreadable rows all stay, so that each is named.
        kept = np.ones(len(codes), bool)
        kept[order] = first_of_each_class(codes[order], self.budget)
        self.dropped += Counter(dict(zip(names, np.bincount(codes[~kept]).tolist(), strict=False)))
        ends = np.cumsum([len(keys) for keys in self.keys])
        for at, mask in enumerate(np.split(kept, ends[:-1])):
            self.keys[at] = self.keys[at][mask]
            self.tables[at] = replace(self.tables[at], cells=self.tables[at].cells.filter(mask))
