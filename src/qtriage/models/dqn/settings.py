"""The settings of a DQN: what the user gave, over a preset, over defaults that follow the data."""

from collections.abc import Collection, Iterator, Mapping
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from qtriage.data.sampling import MAX_ROWS
from qtriage.encoders.calls import CallEncoding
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
    reward: Literal["power", "binary", "eq7", "eq11", "eq11_mirrored", "missed_threat", "costs"] = (
        "power"
    )
    reward_exponent: NonNegative | None = None
    """None: chosen on the validation rows for a categorical head, and otherwise 0.5."""
    costs: dict[str, dict[str, Cost]] | None = None
    passes: Positive | None = None
    validation_fraction: Annotated[float, msgspec.Meta(ge=0, le=0.5)] = 0.1
    validation_rejoins: ShareUnderOne = 0.0
    """For this last share of the steps, the validation rows, once scored, are trained on too."""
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
_REGULARISERS = ("weight_decay", "dropout", "input_dropout", "label_smoothing")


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
    small = rows < 16_384 * effort  # Few enough to be learnt by heart in the steps taken.
    numbers = max(1, list(kinds).count("number"))
    steps = np.interp(np.log10(max(rows, 1)), [2, 3.5, 5, 6], [200, 550, 700, 1500])
    defaults = {
        "feedback": "all",
        "loss": loss,
        "steps": round(steps * min(classes, 36) ** 0.5),
        "batch_size": 128 if small else 256 if rows < 250_000 else 512,
        "bins": int(np.clip(rows**0.5 / 3 if small else max(4, 160 / numbers), 2, 24)),
        "splits": min(rows // 64, 256),
        "learning_rate": 6e-3,
        "schedule": "linear",
        "adam_b2": 0.99,
        "target_period": 25,
    }
    if loss != "cross_entropy":
        return defaults
    defaults |= {"balance": 0.5, "validation_rejoins": 0.3}
    if "calls" in kinds or "sparse" in kinds:
        # Thousands of inputs are soon learnt by heart.
        defaults["batch_size"], strengths = 128, (0.7, 0.4, 0.25, 0.1)
    elif small:
        strengths = (0.6, 0.2, 0.1, 0.03)
    else:
        defaults["hidden"], strengths = (96, 128), (0.1, 0.0, 0.1, 0.0)
    return defaults | dict(zip(_REGULARISERS, strengths, strict=True))
