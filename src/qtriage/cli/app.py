"""The list of commands. Only the one that is asked for is imported, to keep start-up quick."""

import io
import sys
from importlib import import_module
from typing import Annotated

import typer

from qtriage import __version__
from qtriage.cli.groups import expand_groups
from qtriage.cli.repeats import OnceCommand

# By job, as the help lists them. Each command is the function of that name in the module beside it.
JOBS = {
    "Get started": {
        "demo": "demo",
        "datasets": "datasets",
        "inspect": "inspect",
        "extract": "extract",
    },
    "Train and measure": {
        "train": "train",
        "validate": "validate",
        "evaluate": "evaluate",
        "tune": "tune",
    },
    "Use a model": {
        "predict": "predict",
        "queue": "queue",
        "similar": "similar",
        "serve": "serve",
        "export": "export",
    },
    "Keep it current": {"drift": "drift", "suggest": "suggest", "check-labels": "check_labels"},
    "Change a sharded model": {
        "forget": "forget",
        "add": "forget",
        "undo": "forget",
        "log": "audit",
        "audit": "audit",
    },
    "Rerun the papers": {"reproduce": "reproduce"},
}
COMMANDS = {name: (job, module) for job in JOBS for name, module in JOBS[job].items()}


def app_for(arguments: list[str]) -> typer.Typer:
    app = typer.Typer(
        callback=qtriage,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode="markdown",
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in COMMANDS.keys() & arguments[:1] or COMMANDS:
        job, module = COMMANDS[name]
        command = getattr(import_module(f"qtriage.cli.{module}"), name.replace("-", "_"))
        if isinstance(command, typer.Typer):
            app.add_typer(command, rich_help_panel=job)
        else:
            app.command(name, cls=OnceCommand, rich_help_panel=job)(expand_groups(command))
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"qtriage {__version__}")
        raise typer.Exit


def qtriage(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Train threat classifiers that catch the rare classes. Start with `qtriage demo`."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        if sys.stdout is sys.__stdout__ and isinstance(sys.stdout.buffer, io.FileIO):
            # Under PYTHONUNBUFFERED, a full disk would cut the last write short in silence.
            file = io.BufferedWriter(io.FileIO(sys.stdout.fileno(), "w", closefd=False))
            sys.stdout = io.TextIOWrapper(file, sys.stdout.encoding, line_buffering=True)
        # A class name that the terminal's code page lacks must not end the command.
        sys.stdout.reconfigure(errors="backslashreplace")
