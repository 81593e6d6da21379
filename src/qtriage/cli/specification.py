"""The options of `train`, `validate` and `tune` that make up a specification."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

from qtriage.cli.groups import Group
from qtriage.cli.options import ClusterOption, JobsOption, option, parse_settings
from qtriage.errors import SettingsError
from qtriage.models.presets import FUSION_PAPER, PRESETS, SHARDED_PRESETS

if TYPE_CHECKING:
    from qtriage.decision.point import OperatingPoint
    from qtriage.models.protocol import Learner
    from qtriage.models.specification import Specification

_LEARNING, _FORGETTING, _DECIDING = "Learning", "Forgetting", "Operating point"


def _learner(
    model: Annotated[
        str | None,
        option(
            _LEARNING, "NAME", "dqn (the default), or fusion: trees and DQNs together.", "--model"
        ),
    ] = None,
    preset: Annotated[
        str | None, option(_LEARNING, "NAME", f"A paper's settings: {', '.join(PRESETS)}.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        option(_LEARNING, "NAME=VALUE", "Any setting, such as steps=500. Repeatable.", "--set"),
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
) -> "Learner":
    from qtriage.models.registry import kinds_with, learner_for
    from qtriage.tuning.settings_file import read_settings

    given: dict[str, Any] = read_settings(tuned) if tuned else {}
    saved_model, saved_preset = given.pop("model", None), given.pop("preset", None)
    if saved_model and model not in (None, saved_model):
        raise SettingsError(f"{tuned} holds settings for --model {saved_model}, not {model}.")
    given |= parse_settings([*(settings or ()), *([f"device={device}"] if device else ())])
    if own_option := {"model", "preset", "seed", "jobs"} & set(given):
        raise SettingsError(f"Give the {min(own_option)} as --{min(own_option)}.")
    preset = preset or saved_preset
    model = model or saved_model or ("fusion" if preset == FUSION_PAPER else "dqn")
    if model not in (models := kinds_with("learner", "estimator")):
        raise SettingsError(f"--model is {' or '.join(models)}, not {model!r}.")
    return learner_for({"model": model, "preset": preset, "seed": seed, **given}, jobs)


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


def _point(
    benign: Annotated[
        str | None, option(_DECIDING, "CLASS", "The class whose alarms are false.")
    ] = None,
    max_false_alarms: Annotated[
        str | None, option(_DECIDING, "RATE", "The share of it that may get an alarm: 0.1%.")
    ] = None,
    costs: Annotated[
        Path | None, option(_DECIDING, "FILE", "A table with the columns true, predicted and cost.")
    ] = None,
    abstain: Annotated[
        bool, option(_DECIDING, None, "Send unsure and unfamiliar rows to review.", "--abstain")
    ] = False,
) -> "OperatingPoint":
    from qtriage.decision.costs import read_costs
    from qtriage.decision.point import OperatingPoint

    return OperatingPoint.configure(benign, max_false_alarms, costs and read_costs(costs), abstain)


def _specification(
    learner: Annotated["Learner", Group(_learner)],
    sharded: Annotated[dict[str, Any], Group(_sharding)],
    point: Annotated["OperatingPoint", Group(_point)],
) -> "Specification":
    from qtriage.models.sharded.settings import Sharding
    from qtriage.models.specification import Specification

    if "shards" in sharded or learner.preset in SHARDED_PRESETS:
        sharding = Sharding.configure(learner, seed=learner.seed, **sharded)
        return Specification(learner, sharding, point)
    if sharded:
        raise SettingsError(f"--{next(iter(sharded)).replace('_', '-')} needs --shards.")
    return Specification(learner, None, point)


SpecificationOptions: TypeAlias = Annotated["Specification", Group(_specification)]
