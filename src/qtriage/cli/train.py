from pathlib import Path
from typing import Annotated

import typer

from qtriage.cli.options import (
    ColumnOptions,
    DataArgument,
    PointOptions,
    ReadingOptions,
    RecipeOptions,
)
from qtriage.cli.startup import start_engine
from qtriage.cli.tables import column_notes, show_classes, show_columns
from qtriage.cli.terminal import progress_bar, show, tell_notes


def train(
    data: DataArgument,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="The folder to save it in.")
    ],
    reading: ReadingOptions,
    choice: ColumnOptions,
    recipe: RecipeOptions,
    point: PointOptions,
    replace: Annotated[
        bool, typer.Option("--replace", help="Discard a model that forget or add has changed.")
    ] = False,
) -> None:
    """Train a model on labelled data.

    Ids, addresses, times and other labels are left out, each with its reason.

    Example: `qtriage train flows.csv --target attack -o model`
    """
    from qtriage.learners.sharded import operating_at
    from qtriage.workflows.reservoir import read_within_budget
    from qtriage.workflows.train import prepare, train

    learner = operating_at(recipe.learner(), point)
    prepare(learner, output, replace)
    with progress_bar("Reading"):
        rows = read_within_budget(data, reading, choice, learner)
    with progress_bar("Training") as progress:
        if learner.describe()["model"] != "sharded":  # Shards leave JAX to the workers.
            start_engine()
        report = train(rows, learner, output, progress, replace)
    show(f"Trained on {report.rows:,} rows ({report.format}) to predict {report.target!r}.")
    show_classes(report.classes)
    show_columns(report.columns)
    show()
    tell_notes([*report.notes, *column_notes(report.columns)])
    show(f"Saved the model in {output}")
