"""Each class against the rest, for areas and curves, in memory that does not grow with the rows."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

EXACT_SCORES, EXACT_ROWS = 2**25, 2**21
"""Past either, the scores are counted in bins, and two that share a bin count as a tie."""
_ALL_BINS, _MOST_BINS = 2**23, 2**17
_SURE_LOG_ODDS = -87, 17
"""As far as float32 tells probabilities apart."""
_EVEN_LOG_ODDS = 4
"""Bins are about equally wide within so much of even odds, and widen beyond."""


class Ranking(NamedTuple):
    members: ArrayLike
    scores: ArrayLike
    rows: ArrayLike | None = None
    """How many each entry stands for, if not one."""

    def areas(self) -> tuple[float, float]:
        """The area under the ROC curve, and the average precision.

        scikit-learn gives the same, but takes longer to import than most files take to score.
        """
        distinct, level = np.unique(self.scores, return_inverse=True)
        members, rows = np.asarray(self.members, bool), 1 if self.rows is None else self.rows
        hits, false_alarms = (
            np.bincount(level, side * np.asarray(rows), len(distinct))[::-1]
            for side in (members, ~members)
        )
        caught, raised = hits.cumsum(), false_alarms.cumsum()
        auc = false_alarms @ (caught - hits / 2) / (caught[-1] * raised[-1])
        return float(auc), float(hits @ (caught / (caught + raised)) / caught[-1])


class Rankings(Mapping[str, Ranking]):
    """Those of the classes that have rows on both sides, the rarest first."""

    def __init__(self, classes: Sequence[str], bounded: bool) -> None:
        self._places, self._bounded = {name: at for at, name in enumerate(classes)}, bounded
        self._rows, self._support = 0, np.zeros(len(classes), np.int64)
        self._held: list[tuple[np.ndarray, np.ndarray]] = []
        self._counts: np.ndarray | None = None
        """(others and members, classes, bins)."""

    @property
    def binned(self) -> bool:
        return self._counts is not None

    def add(self, truth: np.ndarray, probabilities: np.ndarray) -> None:
        """`truth` has class numbers, and -1 for a class that the model lacks."""
        classes = len(self._places)
        self._rows += len(truth)
        self._support += np.bincount(truth[truth >= 0], minlength=classes)
        self._held.append((truth, probabilities))
        if not self._bounded or self._rows <= min(EXACT_ROWS, EXACT_SCORES // classes):
            return
        if self._counts is None:
            self._counts = np.zeros((2, classes, min(_MOST_BINS, _ALL_BINS // classes)), np.uint32)
        while self._held:
            _count(self._counts, *self._held.pop())

    def __getitem__(self, name: str) -> Ranking:
        at = self._places[name]
        if not 0 < self._support[at] < self._rows:
            raise KeyError(name)
        if self._counts is None:
            members = np.concatenate([truth == at for truth, _ in self._held])
            return Ranking(members, np.concatenate([scores[:, at] for _, scores in self._held]))
        sides, bins = np.nonzero(self._counts[:, at])
        return Ranking(sides, bins, self._counts[sides, at, bins].astype(np.float64))

    def __iter__(self) -> Iterator[str]:
        names = [name for name, at in self._places.items() if 0 < self._support[at] < self._rows]
        return iter(sorted(names, key=lambda name: self._support[self._places[name]]))

    def __len__(self) -> int:
        return sum(1 for _ in self)


def _count(counts: np.ndarray, truth: np.ndarray, probabilities: np.ndarray) -> None:
    _, classes, bins = counts.shape
    with np.errstate(divide="ignore"):
        log_odds = np.log(probabilities / (1 - probabilities).clip(0)).clip(*_SURE_LOG_ODDS)
    low, high = np.arcsinh(np.divide(_SURE_LOG_ODDS, _EVEN_LOG_ODDS)).tolist()
    places = (np.arcsinh(log_odds / _EVEN_LOG_ODDS) - low) * ((bins - 1) / (high - low))
    cells = places.astype(np.int32) + np.arange(classes, dtype=np.int32) * bins
    trained = np.flatnonzero(truth >= 0)
    cells[trained, truth[trained]] += classes * bins
    # Class by class, which keeps the counts in the processor's cache.
    np.add.at(counts.reshape(-1), cells.ravel("F"), np.uint32(1))
