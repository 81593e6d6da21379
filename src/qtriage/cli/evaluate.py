from pathlib import Path
from typing import Annotated

import msgspec
import typer

from qtriage.cli.options import DataArgument, JsonOption, ModelArgument, ReadingOptions
from qtriage.cli.specification import OverrideOptions
from qtriage.cli.tables import show_metrics
from qtriage.cli.terminal import progress_bar, show, show_json, tell, tell_notes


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
) -> None:
    """Score a model on labelled data, rarest classes first.

    Example: `qtriage evaluate model test.csv --html report.html`
    """
    from qtriage.evaluation.evaluate import Sample, evaluate
    from qtriage.files import refuse_overwriting, writing
    from qtriage.models.file import model_file, read_model

    paths = list(dict.fromkeys([model, *(against or ())]))
    models, sample = [override.checked(read_model(path)) for path in paths], Sample()
    if html:
        refuse_overwriting(html, [*map(model_file, paths), *data, *reading.side_files])
    with progress_bar("Scoring") as progress:
        found = evaluate(models, data, reading, progress, sample if html else None)
    named = dict(zip(map(str, paths), found, strict=True))
    if as_json:
        first, *others = (
            msgspec.structs.asdict(each.metrics) | {"notes": each.notes} for each in found
        )
        beside = dict(zip(list(named)[1:], others, strict=True))
        show_json(first, {"against": beside} if against else {})
    for name, each in named.items():
        if not as_json:
            if against:
                show()
                show(f"== {name} ==")
            show_metrics(each.metrics)
        tell_notes(each.notes)
    if html:
        from qtriage.evaluation.report import report_page

        with progress_bar("Drawing"), writing(html) as file:
            file.write(report_page(named, sample, [path.name for path in data]).encode())
        tell(f"Wrote the report to {html}")
