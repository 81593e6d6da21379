"""The one place where the options of `train` become a learner."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from qtriage.errors import SettingsError
from qtriage.learners.presets import FUSION_PAPER, SHARDED_PRESETS

if TYPE_CHECKING:
    from qtriage.learners.examples import Learner

MODELS = ("dqn", "fusion")
SETTINGS_FILE = "settings.json"


@dataclass(frozen=True)
class Recipe:
    """The options that choose and set the learner."""

    preset: str | None = None
    seed: int = 0
    settings: Mapping[str, object] = field(default_factory=dict)
    jobs: int | None = None
    """Worker processes; None is one for each core. It changes no result."""
    model: str | None = None
    """None is a DQN, or a fusion under the fusion paper's preset."""
    sharding: Mapping[str, object] = field(default_factory=dict)
    """The settings of `Sharding` that were given. Without `shards`, the model is not sharded."""

    def over(self, path: Path | None) -> "Recipe":
        """These options over the settings that `tune` saved in a file, or in a folder."""
        if path is None:
            return self
        file = path / SETTINGS_FILE if path.is_dir() else path
        try:
            saved = json.loads(file.read_bytes())
        except (OSError, ValueError) as error:
            raise SettingsError(f"Cannot read settings from {file}: {error}.") from None
        if not isinstance(saved, dict) or not isinstance(saved.get("preset") or "", str):
            raise SettingsError(f"{file} is not a JSON object of settings.")
        model, preset = saved.pop("model", None), saved.pop("preset", None)
        if model and self.model not in (None, model):
            raise SettingsError(f"{file} holds settings for --model {model}, not {self.model}.")
        settings = {**saved, **self.settings}
        return replace(
            self, model=self.model or model, preset=self.preset or preset, settings=settings
        )

    def learner(self) -> "Learner":
        learner = self._unsharded()
        if "shards" in self.sharding or self.preset in SHARDED_PRESETS:
            from qtriage.learners.sharded import ShardedLearner

            return ShardedLearner.configure(learner, self.jobs, seed=self.seed, **self.sharding)
        for name in self.sharding:
            raise SettingsError(f"--{name.replace('_', '-')} needs --shards.")
        return learner

    def _unsharded(self) -> "Learner":
        # Every command declares its options with this class, and `predict` needs no learner.
        from qtriage.learners.dqn import DQNLearner

        if own_option := {"model", "preset", "seed", "jobs"} & set(self.settings):
            raise SettingsError(f"Give the {min(own_option)} as --{min(own_option)}.")
        if self.model not in (None, *MODELS):
            raise SettingsError(f"--model is {' or '.join(MODELS)}, not {self.model!r}.")
        if self.model == "fusion" or (self.model is None and self.preset == FUSION_PAPER):
            from qtriage.learners.fusion import FusionLearner

            return FusionLearner.configure(self.preset, self.seed, self.jobs, **self.settings)
        return DQNLearner.configure(self.preset, self.seed, **self.settings)
