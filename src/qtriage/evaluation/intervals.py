"""95% confidence intervals: how far the scores would move with other test rows."""

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from qtriage.evaluation.metrics import Outcomes, confusion_cells, precision_recall_f1
from qtriage.statistics import effective_rows, wilson

_RESAMPLES = 1000


class Intervals(msgspec.Struct, frozen=True):
    """The low and high end for each score."""

    macro_f1: tuple[float, float]
    weighted_f1: tuple[float, float]
    recall: dict[str, tuple[float, float]]


def confidence_intervals(outcomes: Outcomes, groups: NDArray[np.integer], seed: int) -> Intervals:
    """Rubin's Bayesian bootstrap over `groups` for F1, and Wilson's interval for each recall.

    Rows of one group rise and fall together, so a thousand copies of a row are one piece of
    evidence. Unlike the plain bootstrap, this one never loses a rare class from a resample.
    """
    labels, verdicts, cells = confusion_cells(outcomes.labels, outcomes.verdicts)
    shape = len(labels), len(verdicts)
    # Groups with equal outcomes share one draw: a sum of n unit exponentials is Gamma(n).
    patterns = (
        pl.DataFrame({"group": groups, "cell": cells})
        .group_by("group", "cell")
        .len("rows")
        .sort("cell")
        .group_by("group")
        .agg("cell", "rows")
        .group_by("cell", "rows")
        .len("groups")
        .sort("cell", "rows")
    )
    entries = patterns.with_row_index("pattern").explode("cell", "rows")
    pattern, cell, rows = (entries[name].to_numpy() for name in ("pattern", "cell", "rows"))
    sizes, generator = patterns["groups"].to_numpy(), np.random.default_rng(seed)

    def resample() -> tuple[float, float]:
        weights = generator.gamma(sizes)[pattern] * rows
        counts = np.bincount(cell, weights, shape[0] * shape[1]).reshape(shape)
        f1 = precision_recall_f1(counts)[2]
        return float(f1.mean()), float(np.average(f1, weights=counts.sum(axis=1)))

    low, high = np.quantile(
        [resample() for _ in range(_RESAMPLES)], [0.025, 0.975], axis=0
    ).tolist()
    actual, predicted = np.divmod(cells, len(verdicts))
    recall = {
        name: _wilson(predicted[actual == code] == code, groups[actual == code])
        for code, name in enumerate(labels)
    }
    return Intervals((low[0], high[0]), (low[1], high[1]), recall)


def _wilson(hits: NDArray[np.bool_], groups: NDArray[np.integer]) -> tuple[float, float]:
    """With Kish's effective number of rows, widened if need be to hold the measured share."""
    trials, share = effective_rows(np.unique_counts(groups).counts), float(hits.mean())
    low, high = wilson(round(share * trials) / trials, trials)
    return min(low, share), max(high, share)
