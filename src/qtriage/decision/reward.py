"""The reward that a learner's settings ask for."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from qtriage.decision.point import Costs, cost_rewards
from qtriage.qlearning import rewards

USUAL_EXPONENT = 0.5


class Reward(Struct, frozen=True):
    name: str = "power"
    exponent: float | None = None
    costs: Costs | None = None

    @property
    def is_fitted(self) -> bool:
        """Whether held-out scores choose the class weights."""
        return self.name == "power" and self.exponent is None

    def table(self, counts: np.ndarray, classes: Sequence[object]) -> np.ndarray:
        """``table[label, verdict]``, as far as it can be told without any scores."""
        if self.name == "costs":
            return cost_rewards(self.costs or {}, classes)
        if self.name == "power":
            return rewards.power(counts, USUAL_EXPONENT if self.exponent is None else self.exponent)
        if self.name == "missed_threat":
            return rewards.missed_threat([str(label) for label in classes])
        return rewards.OF_COUNTS[self.name](counts)


CLASS_WEIGHTS, LIKELIEST_CLASS = Reward(), Reward("binary")
