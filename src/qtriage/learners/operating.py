"""Fitting an operating point to the scores of rows that a learner has not trained on."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from qtriage.decision.alarms import Alarm, percent
from qtriage.decision.novelty import STRANGE_SHARE, Novelty
from qtriage.decision.point import OperatingPoint, class_number
from qtriage.decision.policy import Abstention, Policy
from qtriage.learners.examples import Examples, Fitted, HeldOut, Learner, Progress
from qtriage.learners.folds import fold_numbers
from qtriage.learners.sampling import within_budget
from qtriage.models.model import Label
from qtriage.readers.table import Kind

POINT = "operating_point"
"""Its key in a model's settings."""
FOLDS = 3
SURE, UNSURE_SHARE = 0.9, 0.05
"""A row is unsure under this probability, unless more than this share of rows would then be."""
_MOST_ROWS = 1_000_000


class OperatingLearner(msgspec.Struct, frozen=True):
    """Fits `base` as it would be fitted alone, and then the operating point."""

    base: Learner
    point: OperatingPoint

    def describe(self) -> dict[str, Any]:
        return self.base.describe() | described(self.point)

    def check(self, kinds: Mapping[str, Kind], classes: list[Label]) -> None:
        self.base.check(kinds, classes)
        self.point.check(classes)

    def fit(self, examples: Examples, progress: Progress | None = None) -> Fitted:
        # A threshold far out in the tail needs the scores of every benign row.
        crossed = None if self.point.benign is None else out_of_fold(self.base, examples)
        fitted = self.base.fit(examples, progress)
        scores, novelty = evidence(self.point, self.base, examples, crossed or fitted.held_out)
        fitted = with_policy(
            fitted._replace(held_out=scores), self.point, [novelty], examples.classes
        )
        self.point.check_kept(fitted.policy)
        return fitted


def described(point: OperatingPoint) -> dict[str, Any]:
    return {POINT: msgspec.to_builtins(point)} if point else {}


def out_of_fold(learner: Learner, examples: Examples) -> HeldOut | None:
    """Each row's probabilities from a model of the other folds."""
    examples, _ = within_budget(examples, examples.keys(0), _MOST_ROWS)
    if len(examples) < FOLDS:
        return None
    folds = fold_numbers(examples.labels, FOLDS)
    probabilities = np.empty((len(examples), len(examples.classes)))
    for held in folds == np.arange(FOLDS)[:, None]:
        scorer = learner.fit(examples.take(np.flatnonzero(~held))).scorer
        probabilities[held] = scorer.score(examples.features.filter(held)).probabilities
    return HeldOut(probabilities, examples.labels, examples.weights)


def evidence(
    point: OperatingPoint, learner: Learner, examples: Examples, scores: HeldOut | None
) -> tuple[HeldOut | None, Novelty | None]:
    """All that the operating point needs to know of these rows, given the scores at hand."""
    if point.needs_scores and not (scores and len(scores.labels)):
        scores = out_of_fold(learner, examples)
    if not point.abstain:
        return scores, None
    rows, _ = within_budget(examples, examples.keys(0), _MOST_ROWS)
    return scores, Novelty.fit(rows.features, rows.kinds, rows.labels, rows.weights)


def with_policy(
    fitted: Fitted,
    point: OperatingPoint,
    novelties: Sequence[Novelty | None],
    classes: list[Label],
) -> Fitted:
    """It refuses nothing, so that no operating point can stand in the way of forgetting."""
    if not point:
        return fitted
    rewards, scores = point.rewards(classes), fitted.held_out
    abstention = None
    if point.abstain:
        abstention = Abstention(_least_confidence(scores), list(filter(None, novelties)))
    policy = Policy(rewards, _alarm(point, scores, rewards, classes), abstention)
    return fitted._replace(notes=fitted.notes + _notes(point, policy), policy=policy)


def _alarm(
    point: OperatingPoint, scores: HeldOut | None, rewards: np.ndarray | None, classes: list[Label]
) -> Alarm | None:
    if point.benign is None or point.max_false_alarms is None or scores is None:
        return None
    benign = class_number(point.benign, classes)
    if benign is None or not (own := scores.labels == benign).any():
        return None
    table = np.eye(len(classes)) if rewards is None else rewards
    stakes = (table.diagonal() - table[:, benign]).clip(0)
    probabilities, weights = scores.probabilities[own], scores.weights[own]
    return Alarm.fit(probabilities, weights, benign, stakes, point.max_false_alarms)


def _least_confidence(scores: HeldOut | None) -> float:
    if scores is None:
        return SURE
    likeliest = scores.probabilities.max(axis=1)
    least = np.quantile(likeliest, UNSURE_SHARE, weights=scores.weights, method="inverted_cdf")
    return min(SURE, float(np.floor(least * 1000) / 1000))


def _notes(point: OperatingPoint, policy: Policy) -> list[str]:
    notes = list(filter(None, [point.shortfall(policy)]))
    if policy.alarm:
        reached = policy.alarm.reached
        notes.append(
            f"False alarms: {percent(reached.rate)} of {reached.rows:,} held-out "
            f"{point.benign!r} rows (95% interval {percent(reached.low)} to "
            f"{percent(reached.high)}), for a budget of {percent(reached.budget)}."
        )
    if abstention := policy.abstention:
        strange = f", or that is stranger than {percent(1 - STRANGE_SHARE)} of held-out rows."
        notes.append(
            f"To review goes a row whose likeliest class is under {abstention.least_confidence:g}"
            + (strange if abstention.novelties else ". The rows are too few to tell a strange one.")
        )
    return notes
