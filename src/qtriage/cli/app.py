"""The list of commands. Each imports its workflow when it runs, to keep start-up quick."""

import copy
import io
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from qtriage import __version__
from qtriage.cli.datasets import datasets
from qtriage.cli.demo import demo
from qtriage.cli.evaluate import evaluate
from qtriage.cli.export import export
from qtriage.cli.extract import extract
from qtriage.cli.forget import add, audit, forget
from qtriage.cli.groups import expand_groups
from qtriage.cli.inspect import inspect
from qtriage.cli.predict import predict
from qtriage.cli.reproduce import reproduce
from qtriage.cli.serve import serve
from qtriage.cli.train import train
from qtriage.cli.tune import tune
from qtriage.cli.validate import validate

COMMANDS: list[Callable[..., None]] = [
    demo,
    train,
    predict,
    evaluate,
    validate,
    tune,
    inspect,
    extract,
    datasets,
    forget,
    add,
    audit,
    serve,
    export,
]

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in COMMANDS:
    app.command(command.__name__)(expand_groups(command))
app.add_typer(reproduce)


def app_for(arguments: list[str]) -> typer.Typer:
    """The app with only the command that is asked for: Typer takes time over every option."""
    asked = [each for each in app.registered_commands if [each.name] == arguments[:1]]
    if not asked:
        return app
    narrowed = copy.copy(app)
    narrowed.registered_commands, narrowed.registered_groups = asked, []
    return narrowed


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"qtriage {__version__}")
        raise typer.Exit


@app.callback()
def qtriage(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Train threat classifiers that catch the rare classes. Start with `qtriage demo`."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A class name that the terminal's code page lacks must not end the command.
        sys.stdout.reconfigure(errors="backslashreplace")
