"""The arguments and options that several commands share."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from qtriage.cli.groups import Group
from qtriage.cores import limited_to
from qtriage.data.roles import ColumnChoice
from qtriage.errors import SettingsError
from qtriage.readers import FORMATS, ReadOptions

_READING, _COLUMNS, _LEARNING = "Reading", "Columns", "Learning"


def option(panel: str, metavar: str | None, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, rich_help_panel=panel)


def _keep_to_jobs(context: typer.Context, jobs: int | None) -> int | None:
    context.with_resource(limited_to(jobs))
    return jobs


JobsOption = Annotated[
    int | None,
    typer.Option(metavar="N", help="Use at most this many cores.", callback=_keep_to_jobs),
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
    label_rules: Annotated[
        Path | None,
        option(_READING, "FILE", "Label flows by their addresses, port, protocol and time."),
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
    return ReadOptions(**locals())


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


def parse_settings(assignments: Iterable[str]) -> dict[str, object]:
    settings: dict[str, object] = {}
    for name, value in map(parse_setting, assignments):
        if name in settings:
            raise SettingsError(f"The setting {name!r} takes one value, and was given twice.")
        settings[name] = value
    return settings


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
OutputOption = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="FILE", help="In place of standard output."),
]
JsonLinesOption = Annotated[
    bool, typer.Option("--jsonl", help="Write JSON Lines, as a FILE named .jsonl does.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON in place of tables.")]
ReadingOptions = Annotated[ReadOptions, Group(_reading)]
ColumnOptions = Annotated[ColumnChoice, Group(_choice)]
