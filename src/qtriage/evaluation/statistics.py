"""Whether two models differ over repeated runs: Lilliefors' test, then the paired t-test."""

from collections.abc import Sequence

import msgspec
import numpy as np
from scipy.stats import goodness_of_fit, norm, ttest_rel

from qtriage.errors import DataError

_LEAST_FOR_LILLIEFORS = 4
_ROUNDING = 1e-12


class Comparison(msgspec.Struct, frozen=True):
    """A test's figures are None where the scores are too few, or do not vary."""

    difference: float
    """The mean of the second model's scores, less that of the first's."""
    t: float | None
    p: float | None
    """Two-sided."""
    normality: tuple[float | None, float | None]
    """Lilliefors' p-value for each model's scores. A small one casts doubt on the t-test."""


def compare_paired(first: Sequence[float], second: Sequence[float]) -> Comparison:
    """Compare scores that are paired by run."""
    if len(first) != len(second) or not len(first):
        raise DataError(f"Paired scores come in equal numbers, not {len(first)} and {len(second)}.")
    differences = np.subtract(second, first)
    t, p = map(float, ttest_rel(second, first)) if np.ptp(differences) > _ROUNDING else (None, None)
    return Comparison(float(differences.mean()), t, p, (_normality(first), _normality(second)))


def _normality(scores: Sequence[float]) -> float | None:
    if len(scores) < _LEAST_FOR_LILLIEFORS or np.ptp(scores) <= _ROUNDING:
        return None
    # Lilliefors' test is Kolmogorov and Smirnov's, with the mean and the spread estimated.
    return float(goodness_of_fit(norm, scores, statistic="ks", rng=0).pvalue)
