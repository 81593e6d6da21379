"""A model's scores on labelled files."""

from dataclasses import replace

import polars as pl

from qtriage.errors import DataError
from qtriage.evaluation.metrics import Outcomes, pool
from qtriage.models.model import Model
from qtriage.readers import Paths, ReadOptions
from qtriage.schema.labels import align_labels
from qtriage.workflows.labelled import find_target
from qtriage.workflows.scoring import RowsDone, Scorer
from qtriage.workflows.wording import counted, listed


def evaluate(
    model: Model, paths: Paths, reading: ReadOptions, progress: RowsDone | None = None
) -> tuple[Outcomes, list[str]]:
    """The outcome of each labelled row, ready for `measure`, and notes for the user."""
    scorer = Scorer(model)
    parts = []
    for table in scorer.read(paths, reading, progress):
        if not table.cells.height:
            continue
        target = find_target(table, reading.target, model.source.target)
        if target is None:
            expected = f" {model.source.target!r}" if model.source.target else ""
            raise DataError(
                f"The data has no label column{expected}. Name one with --target, or give a file "
                "of labels with --labels."
            )
        verdicts = scorer.score(table.cells)
        labels = table.cells[target].alias("label").cast(pl.String)
        parts.append(Outcomes(labels, verdicts.predictions, scorer.classes, verdicts.probabilities))
    if not parts:
        raise DataError("The data has no rows.")
    outcomes = pool(parts)
    labels, notes = align_labels(outcomes.labels, scorer.classes)
    readable = outcomes.verdicts.is_not_null()
    if unlabelled := int((labels.is_null() & readable).sum()):
        notes.append(f"Left out {counted(unlabelled, 'row')} with no label.")
    outcomes = replace(outcomes, labels=labels).filter((labels.is_not_null() & readable).to_numpy())
    if outcomes.labels.is_empty():
        raise DataError(f"No readable row has a label in the column {target!r}.")
    if not outcomes.labels.is_in(scorer.classes).any():
        notes.append(
            f"No label in the column {target!r} is one of the model's classes, "
            f"{listed(scorer.classes)}. Is it the right --target?"
        )
    return outcomes, [*scorer.notes(), *notes]
