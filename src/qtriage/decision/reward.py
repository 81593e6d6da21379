"""The reward that a learner's settings ask for."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from qtriage.decision.class_weights import class_weights
from qtriage.decision.point import Costs, cost_rewards
from qtriage.decision.scores import HeldOut
from qtriage.qlearning import rewards

USUAL_EXPONENT = 0.5


class Reward(Struct, frozen=True):
    name: str = "power"
    exponent: float | None = None
    costs: Costs | None = None

    def fit(
        self, scores: HeldOut | None, counts: np.ndarray, classes: Sequence[object]
    ) -> np.ndarray:
        """The table that turns probabilities into Q-values."""
        if self.name != "power" or self.exponent is not None:
            return self.table(counts, classes)
        weights = class_weights(scores, counts)
        weights = weights / np.linalg.norm(weights)
        return rewards.hit_or_miss(weights, -weights)

    def table(self, counts: np.ndarray, classes: Sequence[object]) -> np.ndarray:
        """``table[label, verdict]``, as a network that learns Q-values earns it in training."""
        if self.name == "costs":
            return cost_rewards(self.costs or {}, classes)
        if self.name == "power":
            return rewards.power(counts, USUAL_EXPONENT if self.exponent is None else self.exponent)
        if self.name == "missed_threat":
            return rewards.missed_threat([str(label) for label in classes])
        return rewards.OF_COUNTS[self.name](counts)


CLASS_WEIGHTS, LIKELIEST_CLASS = Reward(), Reward("binary")
