"""The threshold between benign and threat that keeps false alarms within a budget."""

import math

import numpy as np
from msgspec import Struct

TINY = 1e-30
_Z = 1.959964
_WIDEST_MARGIN = 0.01
_FAINTEST = 1e-4
"""Odds under this, for each class, raise no alarm: pooled probabilities have a floor near it."""


class FalseAlarms(Struct, frozen=True):
    """The share of benign rows that got an alarm from a model that had not trained on them."""

    budget: float
    rows: int
    rate: float
    low: float
    high: float
    """With `low`, Wilson's 95% interval."""

    @property
    def within_budget(self) -> bool:
        return self.high <= self.budget * (1 + 1e-9)


class Alarm(Struct, frozen=True):
    benign: int
    stakes: np.ndarray
    """What it costs to let each class pass as benign. 0 for the benign class."""
    threshold: float
    reached: FalseAlarms

    @classmethod
    def fit(
        cls,
        probabilities: np.ndarray,
        weights: np.ndarray,
        benign: int,
        stakes: np.ndarray,
        budget: float,
    ) -> "Alarm":
        """The lowest threshold whose whole interval, on these benign rows, is within the budget.

        Where the rows are too few for any, it lies above them all.
        """
        odds = _log_odds(probabilities, benign, stakes)
        rows = round(weights.sum() ** 2 / (weights**2).sum())  # Kish's effective number.
        allowed = budget - _Z * math.sqrt(budget * (1 - budget) / rows)  # Wilson's, inverted.
        order = np.argsort(-odds, kind="stable")
        passed = odds[order[np.argmax(np.cumsum(weights[order]) > allowed * weights.sum())]]
        # Clear of that row's score, so that its duplicates are no ties.
        gap = odds[odds > passed].min(initial=np.inf) - passed
        threshold = float(passed + min(gap / 2, _WIDEST_MARGIN))
        threshold = max(threshold, math.log(_FAINTEST * stakes.sum() + TINY))
        rate = float(np.average(odds > threshold, weights=weights))
        return cls(benign, stakes, threshold, FalseAlarms(budget, rows, rate, *wilson(rate, rows)))

    def values(self, probabilities: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The benign verdict stands above the best other by as much as the odds fall short."""
        best_threat = np.delete(values, self.benign, axis=1).max(axis=1)
        shortfall = self.threshold - _log_odds(probabilities, self.benign, self.stakes)
        moved = values.copy()
        moved[:, self.benign] = best_threat + shortfall
        return moved


def _log_odds(probabilities: np.ndarray, benign: int, stakes: np.ndarray) -> np.ndarray:
    threat, harmless = probabilities @ stakes, probabilities[:, benign]
    return np.asarray(np.log(threat + TINY) - np.log(harmless + TINY))


def wilson(share: float, rows: int) -> tuple[float, float]:
    """
    >>> [round(end, 4) for end in wilson(0.1, 100)]
    [0.0552, 0.1744]
    """
    centre = share * rows + _Z**2 / 2
    spread = _Z * math.sqrt(share * (1 - share) * rows + _Z**2 / 4)
    return max(0.0, (centre - spread) / (rows + _Z**2)), (centre + spread) / (rows + _Z**2)


def percent(share: float) -> str:
    """
    >>> percent(0.001), percent(0.000012345), percent(0)
    ('0.1%', '0.00123%', '0%')
    """
    return np.format_float_positional(100 * share, 3, fractional=False, trim="-") + "%"


def lowest_budget(rows: int) -> float:
    """The lowest that so many benign rows can show to be kept, rounded up to two figures.

    >>> percent(lowest_budget(800))
    '0.48%'
    """
    high = wilson(0, rows)[1]
    unit = 10.0 ** (math.floor(math.log10(high)) - 1)
    return math.ceil(high / unit) * unit
