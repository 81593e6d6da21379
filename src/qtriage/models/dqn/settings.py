"""The settings of a DQN: what the user gave, over a preset, over defaults that follow the data."""

from collections.abc import Collection, Iterator, Mapping
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from qtriage.data.sampling import MAX_ROWS
from qtriage.encoders.calls import MAX_NGRAMS, CallEncoding
from qtriage.encoders.numbers import Scaling
from qtriage.errors import SettingsError
from qtriage.models.presets import PRESETS
from qtriage.models.settings import checked
from qtriage.qlearning.settings import (
    Count,
    CountOrZero,
    NonNegative,
    Positive,
    Settings,
    ShareUnderOne,
)

Cost = Annotated[float, msgspec.Meta(ge=-1e9, le=1e9)]


class DQNSettings(Settings, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """`DQNClassifier` describes each."""

    reward: Literal["power", "binary", "eq7", "eq11", "eq11_mirrored", "missed_threat", "costs"] = (
        "power"
    )
    reward_exponent: NonNegative | None = None
    costs: dict[str, dict[str, Cost]] | None = None
    passes: Positive | None = None
    validation_fraction: Annotated[float, msgspec.Meta(ge=0, le=0.5)] = 0.1
    validation_rejoins: ShareUnderOne = 0.0
    max_rows: Count = MAX_ROWS
    scaling: Scaling = "log"
    bins: CountOrZero = 0
    splits: CountOrZero = 0
    calls: CallEncoding = "ngrams"
    max_calls: Count | None = None

    def idle(self) -> Iterator[tuple[str, str]]:
        yield from super().idle()
        if self.reward != "power":
            yield "reward_exponent", 'reward="power"'
        if self.reward != "costs":
            yield "costs", 'reward="costs"'
        if not self.validation_fraction or self.loss != "cross_entropy":
            yield "validation_rejoins", 'validation rows and loss="cross_entropy"'
        if self.passes is not None:
            yield "steps", "passes left out"

    def conflicts(self) -> Iterator[str]:
        yield from super().conflicts()
        if self.reward == "costs" and self.costs is None:
            yield 'reward="costs" needs costs'


NAMES = DQNSettings.__struct_fields__
_SIZES = (512, 8192, 65_536)
"""The rows of a tiny, a small and a large table. Between them, the defaults are interpolated."""


def resolve(
    given: Mapping[str, Any],
    preset: str | None,
    rows: int = 1,
    kinds: Collection[str] = (),
    effort: float = 1.0,
    classes: int = 2,
) -> DQNSettings:
    """All settings for data of this size and these kinds of column. Raises SettingsError."""
    if preset is not None and preset not in PRESETS:
        raise SettingsError(f"Unknown preset {preset!r}. The presets are {', '.join(PRESETS)}.")
    asked = {**PRESETS.get(preset or "", {}), **given}
    # What the user gives replaces a preset's other way of saying the same.
    for name, other in (("steps", "passes"), ("epsilon_fraction", "epsilon_steps")):
        if name in given and other not in given:
            asked.pop(other, None)
    if "costs" in given and "reward" not in given:
        asked["reward"] = "costs"
    settings = checked({**_defaults(asked, rows, kinds, classes, effort), **asked}, DQNSettings)
    if conflict := next(settings.conflicts(), None):
        raise SettingsError(f"{conflict}.")
    for names, need in settings.idle():
        for name in names.split():
            # Off is never wrong, so that a search can try a switch both ways.
            if given.get(name, False) is not False and (name, given[name]) != ("discount", 0):
                raise SettingsError(f"{name} has no effect here: it needs {need}.")
    if settings.passes is None:
        steps = settings.steps if "steps" in asked else round(settings.steps * effort)
        return msgspec.structs.replace(settings, steps=steps)
    each_step = settings.batch_size if settings.feedback == "all" else 1
    return msgspec.structs.replace(
        settings, steps=max(1, round(settings.passes * rows / each_step))
    )


def _defaults(
    asked: Mapping[str, Any], rows: int, kinds: Collection[str], classes: int, effort: float
) -> dict[str, Any]:
    """Chosen on validation rows cut from the benchmark's training files."""
    if asked.get("feedback") == "chosen":
        return {"feedback": "chosen", "steps": int(np.clip(2 * rows, 5000, 200_000))}
    scalar = asked.get("discount") or asked.get("dueling")
    loss = asked.get("loss", "squared" if scalar else "cross_entropy")
    kinds = list(kinds)
    columns = len(kinds) + MAX_NGRAMS * (kinds.count("calls") + kinds.count("sparse"))
    # From 0 to 1. Many columns stand in for each other, and are soon learnt by heart.
    width = float(np.interp(np.log2(max(columns, 1)), [7, 11], [0, 1]))

    def by_size(tiny: float, small: float, large: float) -> float:
        """With less effort each row is met less often, as if there were more of them."""
        size = np.log2(max(rows, 1) / effort)
        return float(np.interp(size, np.log2(_SIZES), [tiny, small, large]))

    steps = max(200, 18 * (rows / effort) ** (1 / 3) * (1 - 0.4 * width))
    few_bins = float(np.clip(160 / max(1, kinds.count("number")), 4, 24))
    defaults = {
        "feedback": "all",
        "loss": loss,
        "steps": round(steps * min(classes, 36) ** 0.5),
        "batch_size": 256,
        "bins": round(min(max(2, rows**0.5 / 3), by_size(24, 24, few_bins))),
        "splits": min(rows // 64, 256),
        "learning_rate": 6e-3,
        "schedule": "linear",
        "adam_b2": 0.99,
        "target_period": 25,
    }
    if loss != "cross_entropy":
        return defaults
    input_dropout = by_size(0.1, 0.05, 0.1) + by_size(0.35, 0.15, 0.1) * width
    # Shards vote together, so each can be narrower, unless it has many classes to tell apart.
    units = 16 * round(min(4, max(4 * effort**0.5, classes / 4)))
    return defaults | {
        "scaling": "log_range",
        "calls": "damped_ngrams",
        "hidden": (units, 3 * units),
        "balance": 0.5,
        "validation_rejoins": 0.3,
        "learning_rate": 0.013,
        "weight_decay": by_size(0.45, 0.2, 0.08) + 0.2 * width,
        "l1_decay": by_size(0.04, 0.045, 0.015),
        "dropout": by_size(0.3, 0.2, 0) + 0.1 * width,
        # Nothing can stand in for a lone column.
        "input_dropout": input_dropout * (1 - 1 / max(columns, 1)),
        "label_smoothing": by_size(0.03, 0.03, 0) + 0.04 * width,
    }
