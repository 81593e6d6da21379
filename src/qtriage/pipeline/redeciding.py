"""A trained model under another exponent, other costs or another false-alarm budget."""

from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from qtriage.decision.fitting import fit_alarm
from qtriage.decision.point import OperatingPoint, cost_rewards
from qtriage.decision.reward import Reward
from qtriage.errors import SettingsError
from qtriage.models.model import Model

_LARGEST_EXPONENT = 10


class Override(NamedTuple):
    """What is not given stays as the model has it."""

    reward_exponent: float | None = None
    point: OperatingPoint = OperatingPoint()

    @classmethod
    def configure(
        cls,
        reward_exponent: Any = None,
        costs: Any = None,
        benign: Any = None,
        max_false_alarms: Any = None,
    ) -> "Override":
        """Raises SettingsError."""
        if reward_exponent is not None and not 0 <= reward_exponent <= _LARGEST_EXPONENT:
            raise SettingsError(
                f"The reward exponent is from 0 to {_LARGEST_EXPONENT}, not {reward_exponent}."
            )
        if reward_exponent is not None and costs is not None:
            raise SettingsError("Costs take the place of the reward exponent: give one of the two.")
        return cls(reward_exponent, OperatingPoint.configure(benign, max_false_alarms, costs))

    def checked(self, model: Model) -> Model:
        """As `applied_to`, but refusing a name that is no class and a budget out of reach."""
        self.point.check(model.classes)
        if self.point.benign is not None and not (model.basis and model.basis.held_out):
            raise SettingsError(
                "This model keeps no held-out scores on which to set a budget. Give --benign and "
                "--max-false-alarms to `train`."
            )
        model = self.applied_to(model)
        if shortfall := self.point.shortfall(model.policy):
            raise SettingsError(f"{shortfall} Given to `train`, a budget can draw on every row.")
        return model

    def applied_to(self, model: Model) -> Model:
        if self.reward_exponent is None and not self.point:
            return model
        policy, point, classes = model.policy, self.point, model.classes
        counts, held_out = model.basis or (np.array(model.counts, float), None)
        if self.reward_exponent is not None:
            rewards = Reward(exponent=self.reward_exponent).table(counts, classes)
            policy = replace(policy, rewards=rewards)
        elif point.costs:
            policy = replace(policy, rewards=cost_rewards(point.costs, classes))
        else:
            point = replace(point, costs=model.settings.get("operating_point", {}).get("costs"))
        if point.benign is not None:
            policy = replace(policy, alarm=fit_alarm(point, held_out, classes))
        return replace(model, policy=policy)
