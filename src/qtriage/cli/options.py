"""The arguments and options that several commands share."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from qtriage.cli.groups import Group
from qtriage.decision.point import OperatingPoint
from qtriage.errors import SettingsError
from qtriage.learners.presets import PRESETS
from qtriage.readers import FORMATS, ReadOptions
from qtriage.workflows.costs import read_costs
from qtriage.workflows.labelled import ColumnChoice
from qtriage.workflows.recipe import Recipe

_READING, _COLUMNS, _LEARNING = "Reading", "Columns", "Learning"
_FORGETTING, _DECIDING = "Forgetting", "Operating point"


def option(panel: str, metavar: str | None, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, rich_help_panel=panel)


JobsOption = Annotated[
    int | None,
    option(_LEARNING, "N", "Processes that train side by side. The default is one for each core."),
]


def _join_cluster(context: typer.Context, address: str | None) -> None:
    if address:
        from qtriage.workers import cluster

        context.with_resource(cluster(address))


ClusterOption = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS",
        help="Run shards, folds and trials on this Dask scheduler's workers.",
        callback=_join_cluster,
        rich_help_panel=_LEARNING,
    ),
]


def _reading(
    target: Annotated[
        str | None,
        option(_COLUMNS, "COLUMN", "The label column, if the format or its name does not tell."),
    ] = None,
    id: Annotated[
        str | None, option(_COLUMNS, "COLUMN", "The column that names each row.", "--id")
    ] = None,
    format: Annotated[
        str | None,
        option(_READING, "NAME", f"Override recognition: {', '.join(FORMATS)}.", "--format"),
    ] = None,
    labels: Annotated[
        Path | None, option(_READING, "FILE", "Labels: one a line, or a table of ids and labels.")
    ] = None,
    label_map: Annotated[
        Path | None,
        option(_READING, "FILE", "Old and new class names. An empty new name drops the class."),
    ] = None,
    meta: Annotated[
        Path | None, option(_READING, "FILE", "Columns to join for splits and output alone.")
    ] = None,
    on: Annotated[
        str | None, option(_READING, "COLUMN", "The column that --meta shares with the data.")
    ] = None,
    names: Annotated[
        Path | None, option(_READING, "FILE", "Names for call ids or numbered columns.")
    ] = None,
    verdicts: Annotated[
        bool,
        option(_READING, None, "Make features of a sandbox's signatures and scores.", "--verdicts"),
    ] = False,
) -> ReadOptions:
    return ReadOptions(
        format=format,
        labels=labels,
        meta=meta,
        on=on,
        names=names,
        label_map=label_map,
        verdicts=verdicts,
        target=target,
        id=id,
    )


def _choice(
    drop: Annotated[
        list[str] | None, option(_COLUMNS, "COLUMN", "Do not learn from this column. Repeatable.")
    ] = None,
    keep: Annotated[
        list[str] | None,
        option(_COLUMNS, "COLUMN", "Learn from a column that would be left out. Repeatable."),
    ] = None,
) -> ColumnChoice:
    return ColumnChoice(drop or (), keep or ())


def _recipe(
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
) -> Recipe:
    asked = {
        "shards": shards,
        "shard_by": shard_by,
        "slices": slices,
        "vote": vote,
        "rare_rows": rare_rows,
    }
    settings = [*(settings or ()), *([f"device={device}"] if device else ())]
    sharding = {name: value for name, value in asked.items() if value is not None}
    return Recipe(
        preset,
        seed,
        dict(map(parse_setting, settings or ())),
        jobs=jobs,
        model=model,
        sharding=sharding,
    ).over(tuned)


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
) -> OperatingPoint:
    return OperatingPoint.configure(benign, max_false_alarms, costs and read_costs(costs), abstain)


def parse_setting(assignment: str) -> tuple[str, object]:
    """A value is JSON where it can be, and text otherwise.

    >>> parse_setting("hidden=[64, 64]"), parse_setting("loss=huber")
    (('hidden', [64, 64]), ('loss', 'huber'))
    """
    name, equals, value = (part.strip() for part in assignment.partition("="))
    if not name or not equals:
        raise SettingsError(f"--set takes NAME=VALUE, not {assignment!r}.")
    name = name.replace("-", "_")
    try:
        return name, json.loads(value.lower() if value in ("True", "False") else value)
    except json.JSONDecodeError:
        return name, value


ModelArgument = Annotated[
    Path, typer.Argument(metavar="MODEL", help="A model folder, as `train` wrote it.")
]
DataArgument = Annotated[
    list[Path],
    typer.Argument(
        metavar="DATA", help="Tables, logs, reports or folders of them; `-` is standard input."
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON in place of tables.")]
ReadingOptions = Annotated[ReadOptions, Group(_reading)]
ColumnOptions = Annotated[ColumnChoice, Group(_choice)]
PointOptions = Annotated[OperatingPoint, Group(_point)]
RecipeOptions = Annotated[Recipe, Group(_recipe)]
