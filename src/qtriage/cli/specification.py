"""The options that make up a specification, and those that override a trained model's decision."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, TypeAlias

from msgspec.structs import replace

from qtriage.cli.groups import Group
from qtriage.cli.options import ClusterOption, JobsOption, option, parse_settings
from qtriage.errors import SettingsError
from qtriage.models.presets import FUSION_PAPER, PRESETS, SHARDED_PRESETS

if TYPE_CHECKING:
    from qtriage.decision.point import OperatingPoint
    from qtriage.models.specification import Specification
    from qtriage.pipeline.redeciding import Override

_LEARNING, _FORGETTING, _DECIDING = "Learning", "Forgetting", "Decision"


def _sharding(
    shards: Annotated[
        int | None, option(_FORGETTING, "N", "Keep the rows, and train in shards that can forget.")
    ] = None,
    shard_by: Annotated[
        str | None, option(_FORGETTING, "COLUMN", "Keep each of its values' rows in one shard.")
    ] = None,
    slices: Annotated[
        int | None, option(_FORGETTING, "N", "Train each shard in stages, with checkpoints.")
    ] = None,
    vote: Annotated[
        str | None, option(_FORGETTING, "HOW", "mean (the default) or majority.")
    ] = None,
    rare_rows: Annotated[
        int | None, option(_FORGETTING, "N", "Copy classes with fewer rows to several shards.")
    ] = None,
) -> dict[str, Any]:
    return {name: value for name, value in locals().items() if value is not None}


def _exponent(
    reward_exponent: Annotated[
        float | None,
        option(_DECIDING, "X", "Weigh classes by count^-X. 0 takes the likeliest; 1 evens them."),
    ] = None,
) -> float | None:
    return reward_exponent


_Benign = Annotated[str | None, option(_DECIDING, "CLASS", "The class whose alarms are false.")]
_Rate = Annotated[
    str | None, option(_DECIDING, "RATE", "The share of it that may get an alarm: 0.1%.")
]
_Costs = Annotated[
    Path | None, option(_DECIDING, "FILE", "A table with the columns true, predicted and cost.")
]


def _thresholds(
    benign: _Benign = None, max_false_alarms: _Rate = None, costs: _Costs = None
) -> "OperatingPoint":
    from qtriage.decision.costs import read_costs
    from qtriage.decision.point import OperatingPoint

    return OperatingPoint.configure(benign, max_false_alarms, costs and read_costs(costs))


def _point(
    thresholds: Annotated["OperatingPoint", Group(_thresholds)],
    abstain: Annotated[
        bool, option(_DECIDING, None, "Send unsure and unfamiliar rows to review.", "--abstain")
    ] = False,
) -> "OperatingPoint":
    return replace(thresholds, abstain=abstain)


def _specification(
    sharded: Annotated[dict[str, Any], Group(_sharding)],
    point: Annotated["OperatingPoint", Group(_point)],
    exponent: Annotated[float | None, Group(_exponent)],
    model: Annotated[
        str | None,
        option(
            _LEARNING, "NAME", "fusion (the default): trees and a DQN. Or dqn alone.", "--model"
        ),
    ] = None,
    preset: Annotated[
        str | None, option(_LEARNING, "NAME", f"A paper's settings: {', '.join(PRESETS)}.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        option(
            _LEARNING, "NAME=VALUE", "Any setting, as JSON or text: steps=500. Repeatable.", "--set"
        ),
    ] = None,
    tuned: Annotated[
        Path | None,
        option(_LEARNING, "PATH", "The folder that `tune` wrote, or a JSON file.", "--settings"),
    ] = None,
    seed: Annotated[int, option(_LEARNING, "N", "Fixes every result.")] = 0,
    device: Annotated[
        str | None, option(_LEARNING, "NAME", "Where a lone DQN trains: cpu (the default) or cuda.")
    ] = None,
    jobs: JobsOption = None,
    cluster: ClusterOption = None,
) -> "Specification":
    from qtriage.models.registry import kinds_with, learner_for
    from qtriage.models.sharded.settings import Sharding
    from qtriage.models.specification import Specification
    from qtriage.tuning.settings_file import read_settings

    given: dict[str, Any] = read_settings(tuned) if tuned else {}
    saved_model, saved_preset = given.pop("model", None), given.pop("preset", None)
    if saved_model and model not in (None, saved_model):
        raise SettingsError(f"{tuned} holds settings for --model {saved_model}, not {model}.")
    shorthands = {"device": device, "reward_exponent": exponent}
    assigned = [f"{name}={value}" for name, value in shorthands.items() if value is not None]
    given |= parse_settings([*(settings or ()), *assigned])
    if own_option := {"model", "preset", "seed", "jobs"} & set(given):
        raise SettingsError(f"Give the {min(own_option)} as --{min(own_option)}.")
    preset = preset or saved_preset
    model = model or saved_model or _implied_model(preset, given, bool(sharded))
    if model not in (models := kinds_with("learner", "estimator")):
        raise SettingsError(f"--model is {' or '.join(models)}, not {model!r}.")
    learner = learner_for({"model": model, "preset": preset, "seed": seed, **given}, jobs)
    if "shards" in sharded or learner.preset in SHARDED_PRESETS:
        sharding = Sharding.configure(learner, seed=learner.seed, **sharded)
        return Specification(learner, sharding, point)
    if sharded:
        raise SettingsError(f"--{next(iter(sharded)).replace('_', '-')} needs --shards.")
    return Specification(learner, None, point)


def _implied_model(preset: str | None, settings: Collection[str], sharded: bool) -> str:
    """The fusion, unless something is asked for that belongs to the DQN."""
    from qtriage.models.fusion.settings import NAMES, PARTS

    if preset:
        return "fusion" if preset == FUSION_PAPER else "dqn"
    of_a_fusion = all(name.partition(".")[0] in (*NAMES, *PARTS) for name in settings)
    return "fusion" if of_a_fusion and not sharded else "dqn"


def _override(
    exponent: Annotated[float | None, Group(_exponent)],
    point: Annotated["OperatingPoint", Group(_thresholds)],
) -> "Override":
    from qtriage.pipeline.redeciding import Override

    return Override.configure(exponent, point.costs, point.benign, point.max_false_alarms)


class Alerting(NamedTuple):
    override: "Override"
    benign: list[str]
    """The class that --benign names without a budget: its verdicts are no alerts."""


def _alerting(
    exponent: Annotated[float | None, Group(_exponent)],
    benign: _Benign = None,
    max_false_alarms: _Rate = None,
    costs: _Costs = None,
) -> Alerting:
    if benign is not None and max_false_alarms is None:
        return Alerting(_override(exponent, _thresholds(costs=costs)), [benign])
    return Alerting(_override(exponent, _thresholds(benign, max_false_alarms, costs)), [])


AlertingOptions: TypeAlias = Annotated[Alerting, Group(_alerting)]
OverrideOptions: TypeAlias = Annotated["Override", Group(_override)]
SpecificationOptions: TypeAlias = Annotated["Specification", Group(_specification)]
