"""Training rows from files of any size: the sample of `sampling.py`, drawn while reading."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from qtriage.data.cell_hashes import hash_cells
from qtriage.data.roles import ColumnChoice, assign_roles, find_target, for_training
from qtriage.data.sampling import class_cap, places_in_class
from qtriage.encoders.hashing import mix
from qtriage.encoders.tokens import factorise
from qtriage.readers import PROBLEM, Paths, ReadOptions, Table, concatenate, read_batches

SLACK = 1.25
"""Rows are thinned whenever this many times the budget are held."""


def read_within_budget(
    paths: Paths, reading: ReadOptions, choice: ColumnChoice, budget: float, seed: int
) -> Table:
    """The labelled rows or, well past `budget`, a weighted sample that ignores their order."""
    table, weights = _Reservoir(budget, seed, reading.target).fill(read_batches(paths, reading))
    table = assign_roles(table, reading, choice)
    return for_training(replace(table, weights=weights, sampled=weights is not None))


class _Reservoir:
    """A row's key is a hash of its cells, and each label keeps the rows with its lowest keys."""

    def __init__(self, budget: float, seed: int, target: str | None) -> None:
        self.budget, self.seed, self.target = budget, seed, target
        self.tables: list[Table] = []
        self.keys = np.zeros(0, np.uint64)
        """Of the rows that were held after the last thinning."""
        self.dropped: Counter[str] = Counter()
        self.hashes, self.copies = np.zeros(0, np.uint64), np.zeros(0, np.uint32)
        """Every distinct row's hash, ascending, and how often it has come."""

    def fill(self, batches: Iterable[Table]) -> tuple[Table, np.ndarray | None]:
        """The rows that were kept and, if any were not, the weight of each readable one."""
        for table in batches:
            self.tables.append(table)
            if sum(each.cells.height for each in self.tables) > SLACK * self.budget:
                self._thin()
        if not self.dropped:
            return concatenate(self.tables), None
        self._thin()
        names, codes = factorise(self._labels().drop_nulls())
        weights = 1 + np.array([self.dropped[name] for name in names]) / np.bincount(codes)
        return concatenate(self.tables), weights[codes]

    def _labels(self) -> pl.Series:
        """As written, and blank for none. Null for a row that could not be read."""
        labels = []
        for table in self.tables:
            cells = table.cells
            nulls = pl.Series(dtype=pl.String).clear(cells.height)
            target = find_target(table, self.target) if cells.height else None
            written = (cells[target] if target else nulls).cast(pl.String).fill_null("")
            labels.append(written.set(cells.get_column(PROBLEM, default=nulls).is_not_null(), None))
        return pl.concat(labels)

    def _thin(self) -> None:
        ends = np.cumsum([table.cells.height for table in self.tables])
        arrived = self.tables[np.searchsorted(ends, len(self.keys), side="right") :]
        hashes = np.concatenate([self.keys[:0], *(hash_cells(table.cells) for table in arrived)])
        keys = np.append(self.keys, mix(mix(hashes, self._copy_numbers(hashes)), self.seed))

        names, codes = factorise(self._labels())
        order = np.argsort(keys)
        order = order[codes[order] >= 0]  # Unreadable rows all stay, so that each is named.
        sizes = np.bincount(codes[order]) + np.array([self.dropped[name] for name in names], int)
        kept = np.ones(len(codes), bool)
        kept[order] = places_in_class(codes[order]) < class_cap(sizes, int(self.budget))
        self.dropped += Counter(dict(zip(names, np.bincount(codes[~kept]).tolist(), strict=False)))
        self.keys = keys[kept]
        for at, mask in enumerate(np.split(kept, ends[:-1])):
            self.tables[at] = replace(self.tables[at], cells=self.tables[at].cells.filter(mask))

    def _copy_numbers(self, hashes: np.ndarray) -> np.ndarray:
        """For each row, how many equal ones came before it. Each copy needs a key of its own."""
        distinct, row_of, arrivals = np.unique(hashes, return_inverse=True, return_counts=True)
        places = np.searchsorted(self.hashes, distinct)
        new = np.searchsorted(self.hashes, distinct, side="right") == places
        self.hashes = np.insert(self.hashes, places[new], distinct[new])
        self.copies = np.insert(self.copies, places[new], 0)
        places = np.searchsorted(self.hashes, distinct)
        numbers = self.copies[places][row_of] + places_in_class(row_of)
        self.copies[places] += arrivals.astype(np.uint32)
        return np.asarray(numbers)
