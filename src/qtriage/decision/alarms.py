"""The threshold between benign and threat that keeps false alarms within a budget."""

import math

import numpy as np
from msgspec import Struct

from qtriage.statistics import Z_95, effective_rows, wilson

TINY = 1e-30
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
    miss_costs: np.ndarray
    """What it costs to let each class pass as benign. 0 for the benign class."""
    threshold: float
    reached: FalseAlarms

    @classmethod
    def fit(
        cls,
        probabilities: np.ndarray,
        weights: np.ndarray,
        benign: int,
        miss_costs: np.ndarray,
        budget: float,
    ) -> "Alarm":
        """The lowest threshold whose whole interval, on these benign rows, is within the budget.

        Where the rows are too few for any, it lies above them all.
        """
        odds = _log_odds(probabilities, benign, miss_costs)
        rows = effective_rows(weights)
        allowed = budget - Z_95 * math.sqrt(budget * (1 - budget) / rows)  # Wilson's, inverted.
        order = np.argsort(-odds, kind="stable")
        passed = odds[order[np.argmax(np.cumsum(weights[order]) > allowed * weights.sum())]]
        # Clear of that row's score, so that its duplicates are no ties.
        gap = odds[odds > passed].min(initial=np.inf) - passed
        threshold = float(passed + min(gap / 2, _WIDEST_MARGIN))
        threshold = max(threshold, math.log(_FAINTEST * miss_costs.sum() + TINY))
        rate = float(np.average(odds > threshold, weights=weights))
        return cls(
            benign, miss_costs, threshold, FalseAlarms(budget, rows, rate, *wilson(rate, rows))
        )

    def values(self, probabilities: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The benign verdict stands above the best other by as much as the odds fall short."""
        best_threat = np.delete(values, self.benign, axis=1).max(axis=1)
        shortfall = self.threshold - _log_odds(probabilities, self.benign, self.miss_costs)
        moved = values.copy()
        moved[:, self.benign] = best_threat + shortfall
        return moved


def _log_odds(probabilities: np.ndarray, benign: int, miss_costs: np.ndarray) -> np.ndarray:
    threat, harmless = probabilities @ miss_costs, probabilities[:, benign]
    return np.asarray(np.log(threat + TINY) - np.log(harmless + TINY))


def lowest_budget(rows: int) -> float:
    """The lowest that so many benign rows can show to be kept, rounded up to two figures.

    >>> round(lowest_budget(800), 6)
    0.0048
    """
    high = wilson(0, rows)[1]
    unit = 10.0 ** (math.floor(math.log10(high)) - 1)
    return math.ceil(high / unit) * unit
