from pathlib import Path
from typing import Annotated

import typer

from qtriage.cli.queue import show_queue
from qtriage.cli.startup import start_engine
from qtriage.cli.terminal import progress_bar, show
from qtriage.cli.validate import show_validation
from qtriage.data.roles import ColumnChoice, assign_roles
from qtriage.errors import SettingsError
from qtriage.files import replacing
from qtriage.readers import ReadOptions, Table


def demo(
    save: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also write the flows as CSV, to try other commands on."),
    ] = None,
) -> None:
    """Train, test and rank on synthetic flows with rare attacks. Needs no download."""
    from qtriage.analyst.queue.ranking import rank
    from qtriage.data.synthetic import synthetic_capture, synthetic_flows
    from qtriage.evaluation.validate import Split, validate
    from qtriage.models.registry import learner_for
    from qtriage.models.specification import Specification
    from qtriage.pipeline.fitting import fit

    flows = synthetic_flows()
    if save:
        if save.exists():
            raise SettingsError(f"{save} exists already.")
        with replacing(save) as file:
            file.write(flows.write_csv().encode())
    show(f"Training on {flows.height:,} synthetic flows. The scores say nothing of real traffic.")
    table = assign_roles(Table(flows, "synthetic"), ReadOptions(), ColumnChoice())
    with progress_bar("Training") as progress:
        start_engine()
        specification = Specification(learner_for({"model": "fusion"}))
        result = validate(table, specification, Split(), progress)
        model = fit(specification, table, progress).model
    show_validation(result)
    show()
    show("What an analyst would look at first, in another day's traffic:")
    show_queue(rank(model, [Table(synthetic_capture())], top=5))
    show()
    show("Next, on your own data: qtriage train DATA --target COLUMN -o model")
