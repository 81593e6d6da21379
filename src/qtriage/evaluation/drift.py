"""Whether rows are still like the training rows, without labels.

Something has drifted when its shift is both large and beyond chance. Size alone would flag a few
rows, and chance alone any million.
"""

from collections.abc import Iterator
from typing import Literal

import numpy as np
import polars as pl
from msgspec import Struct
from msgspec.structs import replace
from scipy.special import chdtrc, xlogy

from qtriage.data.profile import PROFILED_ROWS, Profile
from qtriage.decision.novelty import STRANGE_SHARE
from qtriage.decision.policy import Policy
from qtriage.decision.scores import Scores, review_reasons
from qtriage.evaluation.column_shares import Shares, column_shares, largest_change
from qtriage.models.familiarity import Marks
from qtriage.models.model import Model
from qtriage.models.sharded.scorer import ShardedScorer
from qtriage.wording import percent

LARGE_SHIFT = 0.1
"""The customary population stability index past which a distribution counts as having moved."""
FALSE_FLAGS = 0.01
"""The chance that any of a model's tests passes on rows like the training rows."""
MANY_FAR_OUT, MANY_STRANGE = 0.01, 0.05
"""These shares of rows are a large shift: with a number far out, and with a novelty over 0.99."""
_EMPTY_BIN = 1e-3
"""Added to every share, so that a bin without rows has a logarithm."""
_HELD_OUT_SHARE, _NAMED_VALUES = 0.1, 5

Part = Literal["column", "verdicts", "novelty"]


class Shift(Struct, frozen=True):
    part: Part
    name: str
    drifted: bool
    index: float
    """The population stability index: 0 where nothing has moved."""
    chance: float
    """The p-value, times the number of tests."""
    how: str
    unseen_share: float = 0.0
    """Of the rows, those with a category or call that training never saw."""
    unseen: list[str] = []
    """The commonest of those."""


class Drift(Struct, frozen=True):
    drifted: bool
    compared: int
    """The rows that the figures rest on."""
    shifts: list[Shift]
    """Those that have drifted first, and then by their index."""
    strange_share: float | None
    """Of the rows, those with a novelty over 0.99."""
    notes: list[str]


def measure_drift(model: Model, features: pl.DataFrame) -> Drift:
    """On a sample of conformed rows, of which there is at least one."""
    parts = features.iter_slices(model.rows_at_once)
    scores = Scores.concatenate([model.score(part) for part in parts])
    tests = _Tests(features.height, len(model.scorer.columns()) + 2)
    shifts, notes, strange = list(_columns(model, features, scores, tests)), [], None
    if len(model.classes) > 1:
        shifts.append(_verdicts(model, scores.probabilities, tests))
    if model.has_novelty:
        ranks = model.novelty(features, scores.probabilities)
        strange = float(np.mean(ranks > 1 - STRANGE_SHARE))
        shifts.append(_novelty(model, strange, tests))
    else:
        notes.append("This model has no novelty, so that was not compared.")
    shifts.sort(key=lambda shift: (not shift.drifted, -shift.index, shift.name))
    return Drift(any(shift.drifted for shift in shifts), features.height, shifts, strange, notes)


class _Tests:
    """G-tests of two samples' shares, under Bonferroni's correction."""

    def __init__(self, rows: int, count: int) -> None:
        self._rows, self._count = rows, count

    def chance(self, before: np.ndarray, now: np.ndarray, rows_before: float) -> float:
        pooled = (before * rows_before + now * self._rows) / (rows_before + self._rows)
        used = pooled > 0
        fits = (xlogy(each[used], each[used] / pooled[used]).sum() for each in (before, now))
        statistic = 2 * np.dot([rows_before, self._rows], list(fits))
        p_value = chdtrc(max(1, used.sum() - 1), max(statistic, 0))
        return min(1.0, float(p_value) * self._count)

    def shift(self, part: Part, shares: Shares, rows_before: float) -> Shift:
        name, before, now, how = shares
        index, chance = _stability(before, now), self.chance(before, now, rows_before)
        return Shift(part, name, index >= LARGE_SHIFT and chance < FALSE_FLAGS, index, chance, how)

    def rise(self, part: Part, shares: Shares, rows_before: float, least: float) -> Shift:
        """Of one share, which is large from `least` on."""
        name, before, now, how = shares
        both = Shares(name, np.append(before, 1 - before), np.append(now, 1 - now), how)
        shift = self.shift(part, both, rows_before)
        return replace(shift, drifted=bool(now[0] >= least and shift.chance < FALSE_FLAGS))


def _stability(before: np.ndarray, now: np.ndarray) -> float:
    return float((now - before) @ np.log((now + _EMPTY_BIN) / (before + _EMPTY_BIN)))


def _columns(
    model: Model, features: pl.DataFrame, scores: Scores, tests: _Tests
) -> Iterator[Shift]:
    profiles, weights, rows = _profiles(model)
    oddities = model.familiarity.oddities(features, scores.unseen)
    unseen: Marks = oddities.unseen | oddities.usual
    for shares in column_shares(profiles, weights, rows, features):
        name, shift = shares.name, tests.shift("column", shares, rows)
        if name in oddities.far and not shift.drifted:
            # Deciles miss a change of unit in a column that is mostly 0.
            far = oddities.far[name].mean(keepdims=True)
            how = f"{percent(round(far[0], 3))} of rows lie far outside training's range"
            outside = tests.rise("column", Shares(name, 0 * far, far, how), rows, MANY_FAR_OUT)
            shift = outside if outside.drifted else shift
        if name in unseen:
            values = model.familiarity.unknown_values(features[name].filter(unseen[name]))
            share = float(unseen[name].mean())
            shift = replace(shift, unseen_share=share, unseen=values[:_NAMED_VALUES])
        yield shift


def _profiles(model: Model) -> tuple[list[Profile], np.ndarray, int]:
    """Those that describe the training rows, with their weights, and the rows that they rest on."""
    rows = sum(model.counts)
    weights = model.scorer.shares if isinstance(model.scorer, ShardedScorer) else np.ones(1)
    if model.settings.get("shard_by"):
        return model.profiles, weights, min(rows, PROFILED_ROWS)
    # Any other shard is a random sample, and one is more exact than a blend of unequal bins.
    largest = int(weights.argmax())
    rows = max(1, int(rows * weights[largest]))
    return [model.profiles[largest]], np.ones(1), min(rows, PROFILED_ROWS)


def _verdicts(model: Model, probabilities: np.ndarray, tests: _Tests) -> Shift:
    """Against the verdicts of held-out rows. The classes of training alone prove nothing."""
    held_out = model.basis.held_out if model.basis else None
    now = _verdict_shares(model, probabilities, np.ones(len(probabilities)))
    if held_out is None:
        before, rows = np.divide(model.counts, sum(model.counts)), 0.0
    else:
        weights = held_out.weights.astype(np.float64)
        before = _verdict_shares(model, held_out.probabilities, weights)
        rows = min(weights.sum() ** 2 / (weights @ weights), PROFILED_ROWS)
    how = largest_change([repr(name) for name in model.class_names], before, now)
    if not rows:
        return Shift("verdicts", "verdicts", False, _stability(before, now), 1.0, how)
    return tests.shift("verdicts", Shares("verdicts", before, now, how), rows)


def _verdict_shares(model: Model, probabilities: np.ndarray, weights: np.ndarray) -> np.ndarray:
    height = len(probabilities)
    scores = Scores(probabilities, probabilities, weights < 0, review_reasons(None, height))
    values = Policy(model.policy.rewards, model.policy.alarm).apply(scores, pl.DataFrame()).values
    return np.asarray(np.bincount(values.argmax(axis=1), weights, values.shape[1]) / weights.sum())


def _novelty(model: Model, strange: float, tests: _Tests) -> Shift:
    before, now = np.array([STRANGE_SHARE]), np.array([strange])
    how = largest_change([f"over {1 - STRANGE_SHARE}"], before, now)
    rows = min(_HELD_OUT_SHARE * sum(model.counts), PROFILED_ROWS)
    return tests.rise("novelty", Shares("novelty", before, now, how), rows, MANY_STRANGE)
