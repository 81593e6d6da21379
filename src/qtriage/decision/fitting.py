"""Fitting the decision, for every kind of model: rewards, then the budget, then abstention."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qtriage.data.examples import Label
from qtriage.decision.alarms import Alarm
from qtriage.decision.novelty import STRANGE_SHARE, Novelty
from qtriage.decision.point import OperatingPoint, cost_rewards
from qtriage.decision.policy import Abstention, Policy
from qtriage.decision.reward import Reward
from qtriage.decision.scores import HeldOut
from qtriage.wording import percent

SURE, UNSURE_SHARE = 0.9, 0.05
"""A row is unsure under this probability, unless more than this share of rows would then be."""
AMPLE_ALARMS = 8
"""Held-out rows on which a budget allows this many alarms are enough to set its threshold."""


class Evidence(NamedTuple):
    """What training hands to the decision."""

    reward: Reward | None
    """None where the model's own Q-values decide."""
    held_out: HeldOut | None = None
    of_every_row: bool = False
    in_sample: bool = False
    """Whether a fusion's members had trained on these rows, which flatters the scores."""
    held_keys: np.ndarray | None = None
    """The rows of `held_out`, as ``examples.keys(learner.seed)``. Novelty needs them."""

    @property
    def for_thresholds(self) -> HeldOut | None:
        return None if self.in_sample else self.held_out

    def rewards(self, counts: np.ndarray, classes: list[Label]) -> np.ndarray | None:
        return self.reward.fit(self.held_out, counts, classes) if self.reward else None

    def suffices_for(self, point: OperatingPoint, classes: list[Label]) -> bool:
        """A threshold far out in the tail needs many benign rows: all, or enough to pass it."""
        scores = self.for_thresholds
        if scores is None:
            return len(classes) == 1 or not point.needs_scores
        if self.of_every_row or point.max_false_alarms is None:
            return True
        benign = np.count_nonzero(scores.labels == point.benign_number(classes))
        return bool(benign * point.max_false_alarms >= AMPLE_ALARMS)


def fit_policy(
    point: OperatingPoint,
    evidence: Evidence,
    counts: np.ndarray,
    classes: list[Label],
    scores: HeldOut | None,
    novelties: Sequence[Novelty | None],
) -> tuple[Policy, list[str]]:
    """`scores` set the thresholds. Nothing is refused, so nothing can stand in forgetting's way."""
    costs = cost_rewards(point.costs, classes) if point.costs else None
    rewards = evidence.rewards(counts, classes) if costs is None else costs
    # With one class, review is the only verdict that can tell a row from the rest.
    abstains = point.abstain or len(classes) == 1
    abstention = Abstention(_least_confidence(scores)) if abstains else None
    alarm = fit_alarm(point, scores, classes)
    policy = Policy(rewards, alarm, abstention, list(filter(None, novelties)))
    return policy, policy_notes(point, policy)


def fit_alarm(point: OperatingPoint, scores: HeldOut | None, classes: list[Label]) -> Alarm | None:
    benign = point.benign_number(classes)
    if benign is None or point.max_false_alarms is None or scores is None:
        return None
    if not (own := scores.labels == benign).any():
        return None
    table = cost_rewards(point.costs or {}, classes)
    miss_costs = (table.diagonal() - table[:, benign]).clip(0)
    probabilities, weights = scores.probabilities[own], scores.weights[own]
    return Alarm.fit(probabilities, weights, benign, miss_costs, point.max_false_alarms)


def _least_confidence(scores: HeldOut | None) -> float:
    if scores is None:
        return SURE
    likeliest = scores.probabilities.max(axis=1)
    least = np.quantile(likeliest, UNSURE_SHARE, weights=scores.weights, method="inverted_cdf")
    return min(SURE, float(np.floor(least * 1000) / 1000))


def policy_notes(point: OperatingPoint, policy: Policy) -> list[str]:
    notes = list(filter(None, [point.shortfall(policy)]))
    if policy.alarm:
        reached = policy.alarm.reached
        notes.append(
            f"False alarms: {percent(reached.rate)} of {reached.rows:,} held-out "
            f"{point.benign!r} rows (95% interval {percent(reached.low)} to "
            f"{percent(reached.high)}), for a budget of {percent(reached.budget)}."
        )
    if point.abstain and (abstention := policy.abstention):
        strange = f", or that is stranger than {percent(1 - STRANGE_SHARE)} of held-out rows."
        notes.append(
            f"To review goes a row whose likeliest class is under {abstention.least_confidence:g}"
            + (strange if policy.novelties else ". The rows are too few to tell a strange one.")
        )
    return notes
