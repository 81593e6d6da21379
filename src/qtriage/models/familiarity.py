"""Which cells of a row are of no use to a model, or unlike any that it was trained on."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from qtriage.data.profile import COMMONEST, Profile, number_matrix
from qtriage.encoders.categories import MAX_CATEGORIES
from qtriage.encoders.table import TableEncoder
from qtriage.encoders.tokens import UNKNOWN, codes_in
from qtriage.encoders.traces import Traces

FAR = 10
"""A number is far out when it lies beyond training's range by so many times that range's width."""
LARGE = 100
"""Where training had nothing under this, a number `FAR` times below its least is far out too."""
GAPS_PER_CELL = 3
"""A row is blank with more gaps than this for each usable cell."""
LONG_TAIL, ROWS_PER_VALUE = 0.01, 3
"""New values are usual in a column whose rarer ones fill this share of rows, under so many each."""

Marks = dict[str, np.ndarray]
"""For each column in which some row has a fault, which rows have it."""


class Oddities(NamedTuple):
    blank: np.ndarray
    """Which rows have too few usable cells for a verdict."""
    unseen: Marks
    far: Marks
    usual: Marks
    """Unknown categories in the columns where those are to be expected."""


@dataclass(frozen=True)
class Familiarity:
    """What any part of a model has met. It is worked out from the model, and is never saved."""

    numbers: list[str]
    lowest: np.ndarray
    highest: np.ndarray
    """Beyond these a number is far out."""
    categories: dict[str, list[str]]
    calls: dict[str, list[str]]
    open_ended: set[str]
    """The category columns in which training itself met ever new values, as with ports."""
    filled: np.ndarray
    """Which of the numbers, and then the categories, training had filled. A gap is one of those."""
    can_be_blank: bool
    """An empty trace has a reason of its own, and a sparse row without entries holds zeros."""

    @classmethod
    def of(
        cls, encoders: Sequence[TableEncoder], profiles: Sequence[Profile], rows: int
    ) -> "Familiarity":
        numbers, least, most = number_ranges(encoders)
        categories, calls = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)
        for encoder in encoders:
            for category in encoder.categories:
                categories[category.column].update(category.values)
            for lists in encoder.calls:
                calls[lists.column].update(lists.names)
        # A column that never varied has no say in a verdict.
        margin = np.where(most > least, FAR * (most - least), np.inf)
        lowest = np.where((least >= LARGE) & (most > least), least / FAR, -np.inf)
        trimmed = {c.column for encoder in encoders for c in encoder.categories if c.trimmed}
        gappy = {name for profile in profiles for name in _with_missing_cells(profile)}
        with np.errstate(over="ignore"):
            return cls(
                numbers=numbers,
                lowest=np.maximum(lowest, least - margin).astype(np.float32),
                highest=(most + margin).astype(np.float32),
                categories={name: sorted(values) for name, values in categories.items()},
                calls={name: sorted(names) for name, names in calls.items()},
                open_ended=_open_ended(categories, trimmed, profiles, rows),
                filled=np.array([name not in gappy for name in (*numbers, *categories)], bool),
                can_be_blank=not calls and not any(encoder.matrices for encoder in encoders),
            )

    def oddities(self, features: pl.DataFrame, suspects: np.ndarray) -> Oddities:
        """`suspects` are the rows in which the scorer met an unknown category or call."""
        cells = number_matrix(features, self.numbers)
        unseen = self._unseen(features, suspects) if suspects.any() else {}
        blank = self._blank(features, cells, unseen)
        usual = {name: unseen.pop(name) for name in list(unseen) if name in self.open_ended}
        return Oddities(blank, unseen, self._far(cells), usual)

    def unknown_values(self, cells: pl.Series) -> list[str]:
        """The categories or calls of a column that training never saw, the commonest first."""
        if cells.name in self.calls:
            traces = Traces.of(cells)
            values = traces.names.gather(traces.calls[traces.first_uses()])
        else:
            values = cells.drop_nulls()
        known = self.calls.get(cells.name) or self.categories.get(cells.name, [])
        counts = values.filter(codes_in(known, values) == UNKNOWN).alias("value").value_counts()
        return counts.sort("count", "value", descending=[True, False])["value"].to_list()

    def _far(self, cells: np.ndarray) -> Marks:
        """An infinity is no change of scale, and the range does not say whether training had it."""
        outside = (cells < self.lowest) | (cells > self.highest)
        if not outside.any():
            return {}
        marks = {
            self.numbers[at]: outside[:, at] & np.isfinite(cells[:, at])
            for at in np.flatnonzero(outside.any(axis=0))
        }
        return {name: rows for name, rows in marks.items() if rows.any()}

    def _unseen(self, features: pl.DataFrame, suspects: np.ndarray) -> Marks:
        marks, mask = {}, pl.Series(suspects)
        for name in *self.categories, *self.calls:
            unknown = self._unknown(features.get_column(name).filter(mask))
            if unknown.any():
                marks[name] = np.zeros_like(suspects)
                marks[name][suspects] = unknown
        return marks

    def _unknown(self, cells: pl.Series) -> np.ndarray:
        if cells.name in self.calls:
            traces = Traces.of(cells)
            strangers = codes_in(self.calls[cells.name], traces.names) == UNKNOWN
            return traces.where(strangers[traces.calls]).lengths() > 0
        unknown = codes_in(self.categories[cells.name], cells) == UNKNOWN
        return np.asarray(unknown & cells.is_not_null().to_numpy() if unknown.any() else unknown)

    def _blank(self, features: pl.DataFrame, cells: np.ndarray, unseen: Marks) -> np.ndarray:
        nothing = np.zeros(len(cells), bool)
        if not self.can_be_blank:
            return nothing
        missing = np.isnan(cells)
        always_usable = len(self.numbers) - np.count_nonzero(missing.any(axis=0))
        if always_usable and GAPS_PER_CELL * always_usable >= len(self.filled) - always_usable:
            return nothing
        absent = [features.get_column(name).is_null().to_numpy() for name in self.categories]
        missing = np.column_stack([missing, *absent])
        usable = np.count_nonzero(~missing, axis=1) - sum(unseen.values())
        gaps = np.count_nonzero(missing[:, self.filled], axis=1)
        return np.asarray((usable == 0) | (gaps > GAPS_PER_CELL * usable))


def number_ranges(encoders: Sequence[TableEncoder]) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The numeric columns, and the least and the most that training had in each."""
    names = list(dict.fromkeys(name for encoder in encoders for name in encoder.number_columns))
    places = {name: at for at, name in enumerate(names)}
    least, most = np.full(len(names), np.inf), np.full(len(names), -np.inf)
    for encoder in encoders:
        own, numbers = [places[name] for name in encoder.number_columns], encoder.numbers
        ends = np.array([numbers.lowest, numbers.highest], np.float64)[:, : len(own)]
        low, high = np.sign(ends) * np.expm1(np.abs(ends)) if numbers.log else ends
        least[own], most[own] = np.minimum(least[own], low), np.maximum(most[own], high)
    # Undoing a logarithm is not exact, so a constant could seem to vary between encoders.
    return names, least, np.where(np.isclose(least, most, rtol=1e-5, atol=0), least, most)


def _open_ended(
    values: Mapping[str, set[str]], trimmed: set[str], profiles: Sequence[Profile], rows: int
) -> set[str]:
    tails: dict[str, float] = defaultdict(float)
    for profile in profiles:
        for tokens in profile.categories:
            tails[tokens.column] += tokens.shares[-2] / len(profiles)

    def is_open(name: str) -> bool:
        tail, known = tails[name], len(values[name])
        thin = known >= MAX_CATEGORIES or tail * rows < ROWS_PER_VALUE * (known - COMMONEST)
        return tail > LONG_TAIL and (thin or name in trimmed)

    return set(filter(is_open, values))


def _with_missing_cells(profile: Profile) -> list[str]:
    shares = dict(zip(profile.number_columns, profile.shares[:, -1], strict=True))
    shares |= {tokens.column: tokens.shares[-1] for tokens in profile.categories}
    return [name for name, share in shares.items() if share]
