from pathlib import Path
from typing import Annotated

import typer

from qtriage.cli.options import DataArgument, JobsOption, JsonOption, ModelArgument, ReadingOptions
from qtriage.cli.specification import OverrideOptions
from qtriage.cli.tables import show_blocks
from qtriage.cli.terminal import progress_bar, show_json, tell, tell_notes


def evaluate(
    model: ModelArgument,
    data: DataArgument,
    reading: ReadingOptions,
    override: OverrideOptions,
    as_json: JsonOption = False,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write a page that works offline.")
    ] = None,
    against: Annotated[
        list[Path] | None,
        typer.Option(metavar="MODEL", help="Another model to set beside it. Repeatable."),
    ] = None,
    jobs: JobsOption = None,
) -> None:
    """Score a model on labelled data, rarest classes first.

    Example: `qtriage evaluate model test.csv --html report.html`
    """
    from qtriage.analyst.evaluating import evaluation_of

    models = {str(path): path for path in [model, *(against or ())]}
    with progress_bar("Scoring") as progress:
        found = evaluation_of(models, data, None, reading, override, html, progress)
    if as_json:
        show_json(found.to_dict())
    else:
        show_blocks(found.blocks())
    tell_notes(found.shown_notes())
    if html:
        tell(f"Wrote the report to {html}")
