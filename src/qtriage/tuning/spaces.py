"""Search spaces: for each setting, a list of choices or one of Optuna's ranges."""

import json
from collections.abc import Collection, Mapping
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.distributions import FloatDistribution as Floats
from optuna.distributions import IntDistribution as Integers

from qtriage.errors import SettingsError
from qtriage.models.presets import FUSION_PAPER
from qtriage.models.settings import plain

Space = Mapping[str, list[Any] | BaseDistribution]

_SUBSAMPLE = "subsample_steps"

TABLE_1: Space = {
    "learning_rate": Floats(1e-5, 1, log=True),
    "batch_size": [16, 32, 64, 100, 128, 256, 512],
    "buffer_size": [10_000, 100_000, 1_000_000],
    "epsilon_final": Floats(0, 0.2),
    "epsilon_fraction": Floats(0, 0.5),
    "target_period": [1, 1000, 5000, 10_000, 15_000, 20_000],
    "learning_starts": [0, 1000, 5000, 10_000, 20_000],
    "train_freq": [1, 4, 8, 16, 128, 256, 1000],
    _SUBSAMPLE: [1, 2, 4, 8],
    "hidden": [[64, 64], [256, 256]],
}
"""The fusion paper's, under our names."""

DQN: Space = {
    "steps": Integers(500, 8000, log=True),
    "learning_rate": Floats(5e-4, 3e-2, log=True),
    "weight_decay": Floats(1e-2, 2.0, log=True),
    "dropout": Floats(0.01, 0.5),
    "input_dropout": Floats(0.01, 0.4),
    "bins": [0, 8, 24, 64],
    "splits": [0, 64, 256, 512],
    "hidden": [[64, 192], [128, 128], [256, 256], [128, 128, 128]],
}

TREES: Space = {
    "n_estimators": Integers(30, 300, log=True),
    "learning_rate": Floats(0.05, 0.5, log=True),
    "max_depth": Integers(3, 12),
    "min_child_weight": Floats(0.03, 10, log=True),
    "colsample_bytree": Floats(0.1, 1),
    "balance": Floats(0, 1),
}


def named_space(name: str, settings: Mapping[str, Any]) -> Space:
    """The space of that name for a model with these settings, less those already given."""
    fusion = settings["model"] == "fusion"
    if name == FUSION_PAPER:
        parts = {"combiner." if fusion else "": TABLE_1}
    elif name != "default":
        raise SettingsError(f"The spaces are 'default' and {FUSION_PAPER!r}, not {name!r}.")
    elif settings.get("preset") == FUSION_PAPER:
        return named_space(FUSION_PAPER, settings)
    elif fusion:
        members = settings.get("members", ["trees", "dqn"])
        kinds = {each["model"] if isinstance(each, Mapping) else each for each in members}
        parts = {"trees.": TREES} if kinds & {"trees", "xgboost"} else {}
        parts |= {"dqn.": DQN} if "dqn" in kinds else {}
    else:
        parts = {"": DQN}
    space = {prefix + key: values for prefix, own in parts.items() for key, values in own.items()}
    return {key: values for key, values in space.items() if not _fixed(key, settings)}


def _fixed(name: str, given: Collection[str]) -> bool:
    others = name.replace(_SUBSAMPLE, "gradient_steps"), name.replace("steps", "passes")
    return name in given or any(other in given for other in others)


def distributions(space: Space) -> dict[str, BaseDistribution]:
    """Optuna stores only scalar choices, so each choice goes to it as JSON."""
    if not space:
        raise SettingsError("There is no setting left to search.")
    for name, values in space.items():
        if not isinstance(values, Floats | Integers | list) or values == []:
            raise SettingsError(
                f"Give {name} a list of choices, or Optuna's FloatDistribution or IntDistribution."
            )
    return {
        name: CategoricalDistribution([json.dumps(choice) for choice in plain(values)])
        if isinstance(values, list)
        else values
        for name, values in space.items()
    }


def highest(drawable: Mapping[str, Any]) -> dict[str, Any]:
    """The draw of every last choice and upper bound."""
    return {
        name: values.choices[-1] if isinstance(values, CategoricalDistribution) else values.high
        for name, values in drawable.items()
    }


def to_settings(drawn: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """A trial's draws as settings.

    >>> to_settings({"hidden": "[64, 64]", "train_freq": "16", "subsample_steps": "2"}, {})
    {'hidden': [64, 64], 'train_freq': 16, 'gradient_steps': 8}
    """
    settings = {
        name: json.loads(value) if isinstance(value, str) else value
        for name, value in drawn.items()
    }
    for name in [name for name in settings if name.endswith(_SUBSAMPLE)]:
        prefix = name.removesuffix(_SUBSAMPLE)
        period = {**given, **settings}.get(f"{prefix}train_freq", 1)
        settings[f"{prefix}gradient_steps"] = max(period // settings.pop(name), 1)
    return settings
