"""The settings of a fusion. A dotted name, such as ``trees.max_depth``, belongs to a part."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from qtriage.data.sampling import MAX_ROWS
from qtriage.errors import SettingsError
from qtriage.models.presets import FUSION_PAPER
from qtriage.models.settings import checked
from qtriage.qlearning.settings import Count, NonNegative

PARTS = ("trees", "dqn", "combiner")

_PAPER = {
    "members": ["xgboost"],
    "combine": "dqn",
    "folds": 1,
    "states": "probabilities",
    "reward_exponent": 0.0,
}
_DECIDING = {"reward", "reward_exponent", "costs"}


class FusionSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """`FusionClassifier` describes each."""

    members: Annotated[tuple[Any, ...], Meta(min_length=1)] = ("trees", "dqn")
    combine: Literal["best", "vote", "dqn"] = "best"
    folds: Annotated[int, Meta(ge=1, le=100)] | None = None
    holdout: Annotated[float, Meta(ge=0, le=0.5)] = 0.1
    cascade: bool = True
    states: Literal["log", "probabilities"] = "log"
    stages: Annotated[int, Meta(ge=1, le=100)] = 1
    reward_exponent: NonNegative | None = None
    max_rows: Count = MAX_ROWS


NAMES = FusionSettings.__struct_fields__


def resolve(given: Mapping[str, Any], preset: str | None) -> FusionSettings:
    """The fusion's own settings. Raises SettingsError."""
    if preset not in (None, FUSION_PAPER):
        raise SettingsError(f"A fusion's only preset is {FUSION_PAPER!r}, not {preset!r}.")
    own = {name: value for name, value in given.items() if name.partition(".")[0] not in PARTS}
    if name := min(given.keys() & set(PARTS), default=None):
        raise SettingsError(f"Give each setting of {name} its own name, as {name}.NAME.")
    if stranger := min(own.keys() - set(NAMES), default=None):
        raise SettingsError(
            f"Unknown setting {stranger!r}. A fusion has {', '.join(NAMES)}, and its parts' "
            f"settings as {', '.join(f'{name}.NAME' for name in PARTS)}."
        )
    settings = checked((_PAPER if preset else {}) | own, FusionSettings)
    if settings.combine == "best" and settings.folds == 1:
        raise SettingsError('combine="best" compares on held-out rows: it needs folds above 1.')
    if idle := next(_idle(settings, given), None):
        raise SettingsError(f"{idle[0]} has no effect here: it needs {idle[1]}.")
    return settings


def _idle(settings: FusionSettings, given: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for name in given:
        owner, _, setting = name.partition(".")
        if settings.folds and name == "holdout":
            yield name, "folds left out"
        if (
            given[name] is True
            and name == "cascade"
            and (settings.folds or settings.combine == "dqn")
        ):
            yield name, 'folds left out, and combine="best" or "vote"'
        if settings.combine == "vote" and owner in ("combiner", "states"):
            yield name, 'combine="best" or "dqn"'
        if settings.combine == "best" and owner == "combiner" and setting in _DECIDING:
            yield name, 'combine="dqn"'
        if owner == "dqn" and setting in _DECIDING and "dqn.loss" not in given:
            yield name, "to be the combiner's, as a member gives only probabilities"
        if settings.combine == "dqn" and name == "reward_exponent":
            yield name, 'combine="best" or "vote"; the DQN has combiner.reward_exponent'


def part(given: Mapping[str, Any], name: str) -> dict[str, Any]:
    """
    >>> part({"folds": 3, "trees.max_depth": 4}, "trees")
    {'max_depth': 4}
    """
    prefix = f"{name}."
    return {key.removeprefix(prefix): given[key] for key in given if key.startswith(prefix)}


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Say which part a bad setting belongs to."""
    try:
        yield
    except SettingsError as error:
        raise SettingsError(f"{name}: {error}") from None
