"""The one place where the options of `train` become a learner."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from qtriage.errors import SettingsError

if TYPE_CHECKING:
    from qtriage.learners.examples import Learner


@dataclass(frozen=True)
class Recipe:
    """The options that choose and set the learner."""

    preset: str | None = None
    seed: int = 0
    settings: Mapping[str, object] = field(default_factory=dict)
    jobs: int | None = None
    """Worker processes; None is one for each core. It changes no result."""

    def learner(self) -> "Learner":
        # Every command declares its options with this class, and `predict` needs no learner.
        from qtriage.learners.dqn import DQNLearner

        if own_option := {"preset", "seed"} & set(self.settings):
            raise SettingsError(f"Give the {min(own_option)} as --{min(own_option)}.")
        return DQNLearner.configure(self.preset, self.seed, **self.settings)
