"""Call lists as flat arrays of codes, and the form that a model's traces have."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl
from msgspec import Struct

from qtriage.encoders.tokens import factorise, flatten, positions

TOLERATED_SHARE = 0.01
"""Of the training traces, the share that may break a form without that form being lost."""
_GLANCED_PART = 20


class Traces(NamedTuple):
    """Call ``i`` is ``names[calls[i]]``, made by the trace in row ``rows[i]``."""

    names: pl.Series
    calls: np.ndarray
    rows: np.ndarray
    height: int

    @classmethod
    def of(cls, lists: pl.Series) -> "Traces":
        """Names match without regard to case or a ``module.`` prefix."""
        items, rows = flatten(lists)
        spellings, spelling = factorise(items.fill_null(""))
        plain = spellings.str.to_lowercase().str.replace(r"^[\w.-]+[.!:]([^.!:#\d])", "$1")
        names, name = factorise(plain)
        return cls(names, name.take(spelling), rows, len(lists))

    def where(self, kept: np.ndarray) -> "Traces":
        return self._replace(calls=self.calls[kept], rows=self.rows[kept])

    def head(self, calls: int) -> "Traces":
        return self._replace(calls=self.calls[:calls], rows=self.rows[:calls])

    def lengths(self) -> np.ndarray:
        return np.diff(self.rows.searchsorted(np.arange(self.height + 1, dtype=self.rows.dtype)))

    def repeats(self) -> np.ndarray:
        """Which calls are the same as the one before."""
        repeats = np.zeros(len(self.calls), bool)
        repeats[1:] = (self.calls[1:] == self.calls[:-1]) & (self.rows[1:] == self.rows[:-1])
        return repeats

    def first_uses(self) -> np.ndarray:
        """Which calls are their trace's first of that name."""
        uses = pl.Series(self.rows.astype(np.int64) * len(self.names) + self.calls)
        return uses.is_first_distinct().to_numpy()


class TraceForm(Struct, frozen=True):
    """What was done to the training traces, and so must be done to new ones."""

    each_once: bool
    no_repeats: bool
    length: int

    @classmethod
    def of(cls, traces: Traces) -> "TraceForm":
        lengths = traces.lengths()

        tolerated = TOLERATED_SHARE * np.count_nonzero(lengths > 1)

        def rare(faults: Callable[[Traces], np.ndarray]) -> bool:
            """Where faults are common, the first traces have too many."""
            for part in traces.head(len(traces.calls) // _GLANCED_PART), traces:
                if np.count_nonzero(part.where(faults(part)).lengths()) > tolerated:
                    return False
            return True

        no_repeats = rare(Traces.repeats)
        each_once = no_repeats and rare(lambda part: ~part.first_uses())
        return cls(each_once, no_repeats, int(lengths.max()))

    def reduce(self, traces: Traces) -> Traces:
        if self.each_once:
            traces = traces.where(traces.first_uses())
        elif self.no_repeats:
            traces = traces.where(~traces.repeats())
        if traces.lengths().max(initial=0) > self.length:
            traces = traces.where(positions(traces.rows) < self.length)
        return traces
