from pathlib import Path
from typing import Annotated

import typer

from qtriage.cli.startup import start_engine
from qtriage.cli.terminal import progress_bar, show
from qtriage.cli.validate import show_validation
from qtriage.errors import SettingsError
from qtriage.files import replacing
from qtriage.readers import ReadOptions, Table
from qtriage.workflows.labelled import ColumnChoice, sort_columns
from qtriage.workflows.recipe import Recipe


def demo(
    save: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also write the flows as CSV, to try other commands on."),
    ] = None,
) -> None:
    """Train and test on synthetic flows with rare attacks. Needs no download."""
    from qtriage.workflows.synthetic import synthetic_flows
    from qtriage.workflows.validate import Split, validate

    flows = synthetic_flows()
    if save:
        if save.exists():
            raise SettingsError(f"{save} exists already.")
        with replacing(save) as file:
            flows.write_csv(file)
    show(f"Training on {flows.height:,} synthetic flows. The scores say nothing of real traffic.")
    rows = sort_columns(Table(flows, "synthetic"), ReadOptions(), ColumnChoice())
    with progress_bar("Training") as progress:
        start_engine()
        result = validate(rows, Recipe().learner(), Split(), progress)
    show_validation(result)
    show()
    show("Next, on your own data: qtriage train DATA --target COLUMN -o model")
