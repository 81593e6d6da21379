"""`qtriage.evaluate`: a model's scores on labelled data."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from qtriage.analyst.inputs import labelled_table, model_of, read_as, tables_of
from qtriage.data.dataset import Dataset
from qtriage.data.sources import are_paths
from qtriage.docstrings import with_shared_parameters
from qtriage.evaluation.evaluate import Evaluation, Sample, evaluate_batches
from qtriage.files import refuse_overwriting, writing
from qtriage.models.file import model_file
from qtriage.models.model import Model
from qtriage.pipeline.redeciding import Override
from qtriage.progress import RowsDone, reported
from qtriage.readers import ReadOptions
from qtriage.readers.names import distinct_names
from qtriage.readers.walk import as_paths


@with_shared_parameters
def evaluate(
    model: Any,
    data: Any,
    y: Any = None,
    *,
    against: Any = (),
    html: str | PathLike[str] | None = None,
    reward_exponent: float | None = None,
    benign: Any = None,
    max_false_alarms: float | str | None = None,
    costs: Mapping[Any, Mapping[Any, float]] | None = None,
    **options: Any,
) -> Evaluation:
    """Score a model on labelled data, as ``qtriage evaluate`` does.

    Files are read a batch at a time. A row that gets the verdict ``review`` counts as a miss.
    ``reward_exponent``, ``costs`` and a false-alarm budget decide in another way for this call
    alone; what is not given stays as the model has it.

    Parameters
    ----------
    $model
    $data
    $y
    against : model, sequence of models or mapping, optional
        Other models to score on the same rows. A mapping gives each its name.
    html : path, optional
        Also write the report there: one page with plots, which works offline.
    $reward_exponent
    $point
    $options

    Returns
    -------
    Evaluation
        The scores, which display as tables with the rarest classes first.

    Examples
    --------
    >>> import polars as pl
    >>> import qtriage
    >>> flows = pl.DataFrame({"bytes": [40, 900, 52, 7000] * 25, "label": ["scan", "benign"] * 50})
    >>> model = qtriage.DQNClassifier().fit(flows[:80, ["bytes"]], flows[:80, "label"])
    >>> result = qtriage.evaluate(model, flows[80:])
    >>> result.metrics.macro_f1, result.tables["classes"]["Support"].to_list()
    (1.0, [10, 10])
    """
    override = Override.configure(reward_exponent, costs, benign, max_false_alarms)
    if isinstance(against, Mapping):
        names, others = list(against), list(against.values())
    else:
        others = list(against) if isinstance(against, list | tuple) else [against]
        names = list(map(_name, others))
    models = dict(zip(distinct_names([_name(model), *names]), [model, *others], strict=True))
    page = None if html is None else Path(html)
    return evaluation_of(models, data, y, ReadOptions(**options), override, page)


def evaluation_of(
    given: Mapping[str, Any],
    data: Any,
    y: Any,
    reading: ReadOptions,
    override: Override,
    html: Path | None = None,
    progress: RowsDone | None = None,
) -> Evaluation:
    """That of the first model, with the others' beside it. The first names the label column."""
    models = {name: override.checked(model_of(model)) for name, model in given.items()}
    first, paths = next(iter(models.values())), as_paths(data) if are_paths(data) else []
    data = paths or data
    if html:
        saved = [model_file(model) for model in given.values() if are_paths(model)]
        refuse_overwriting(html, [*saved, *paths, *reading.side_files])
    notes, earlier = [], read_as(data)
    if first.origin.label_map and not (reading.label_map or (earlier and earlier.label_map)):
        reading = replace(reading, label_map=first.origin.label_map)
        notes.append("The labels were renamed by the --label-map of training.")
    if y is None and not isinstance(data, Dataset):
        batches = reported(tables_of(first, data, reading), progress)
    else:
        reading = replace(reading, target=_label_name(first, reading))
        batches = iter([labelled_table(data, y, reading, first)])
    sample = Sample() if html else None
    found = evaluate_batches(models, batches, reading, sample, notes)
    if html and sample:
        from qtriage.evaluation.report import report_page  # Slow to import.

        page = report_page(found, sample, [path.name for path in paths] or ["a table in memory"])
        with writing(html) as file:
            file.write(page.encode())
    own = found.pop(next(iter(found)))
    return replace(own, against=found)


def _name(model: Any) -> str:
    return str(model) if are_paths(model) else type(model).__name__


def _label_name(model: Model, reading: ReadOptions) -> str:
    """A column for labels that come apart from the rows. It must not take a feature's place."""
    usual = model.origin.target or "label"
    return reading.target or distinct_names([*model.schema.columns, usual])[-1]
