from qtriage.cli.options import DataArgument, JsonOption, ModelArgument, ReadingOptions
from qtriage.cli.tables import show_metrics
from qtriage.cli.terminal import progress_bar, show_json, tell_notes


def evaluate(
    model: ModelArgument, data: DataArgument, reading: ReadingOptions, as_json: JsonOption = False
) -> None:
    """Score a model on labelled data, rarest classes first.

    Example: `qtriage evaluate model test.csv`
    """
    from qtriage.evaluation.metrics import measure
    from qtriage.models.file import read_model
    from qtriage.workflows.evaluate import evaluate

    with progress_bar("Scoring") as progress:
        outcomes, notes = evaluate(read_model(model), data, reading, progress)
        metrics = measure(outcomes)
    if as_json:
        show_json(metrics, {"notes": notes})
    else:
        show_metrics(metrics)
    tell_notes(notes)
