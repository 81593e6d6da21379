"""The scores of models on labelled files."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import repeat

import numpy as np
import polars as pl

from qtriage.data.profile import PROFILED_ROWS
from qtriage.data.roles import find_id, find_target
from qtriage.decision.scores import review_verdict
from qtriage.errors import DataError
from qtriage.escaping import as_text
from qtriage.evaluation.metrics import Metrics, Outcomes, measure, pool
from qtriage.models.model import Model
from qtriage.pipeline.scoring import Tally, Verdicts, batches_for, score
from qtriage.progress import RowsDone
from qtriage.readers import Paths, ReadOptions, Table, concatenate
from qtriage.schema.labels import align_labels
from qtriage.statistics import wilson
from qtriage.wording import counted, listed, percent

_ROWS_OF_A_VERDICT = 40


@dataclass(frozen=True)
class Evaluation:
    model: Model
    outcomes: Outcomes
    metrics: Metrics
    places: pl.DataFrame
    """For each outcome, its `row` in the data, counted from 1, and its `id` if it has one."""
    notes: list[str]


class Sample:
    """A bounded random sample of the rows that pass, and a few more of each rare verdict."""

    def __init__(self) -> None:
        self._generator = np.random.default_rng(0)
        self._tables: list[Table] = []
        self._draws = pl.DataFrame(schema={"draw": pl.Float64, "verdict": pl.String})

    def add(self, table: Table, verdicts: pl.Series) -> None:
        draws = pl.DataFrame({"draw": self._generator.random(len(verdicts)), "verdict": verdicts})
        draws = pl.concat([self._draws, draws]).with_columns(
            pl.when(pl.col("verdict").is_not_null()).then("draw")
        )
        wanted = self._lowest(PROFILED_ROWS) | self._lowest(_ROWS_OF_A_VERDICT).over("verdict")
        kept, joined = draws.select(wanted).to_series(), concatenate([*self._tables, table])
        self._tables = [replace(joined, cells=joined.cells.filter(kept))]
        self._draws = draws.filter(kept)

    def fair(self) -> Table:
        return self._chosen(self._lowest(PROFILED_ROWS))

    def even(self, rows: int) -> Table:
        """About so many, shared equally between the verdicts."""
        each = min(_ROWS_OF_A_VERDICT, -(-rows // self._draws["verdict"].n_unique()))
        return self._chosen(self._lowest(each).over("verdict"))

    def _chosen(self, wanted: pl.Expr) -> Table:
        (table,) = self._tables
        return replace(table, cells=table.cells.filter(self._draws.select(wanted).to_series()))

    @staticmethod
    def _lowest(count: int) -> pl.Expr:
        return (pl.col("draw").rank("ordinal") <= count).fill_null(False)


def evaluate(
    models: Sequence[Model],
    paths: Paths,
    reading: ReadOptions,
    progress: RowsDone | None = None,
    sample: Sample | None = None,
) -> list[Evaluation]:
    """Score each model on the same rows, which are read once. The first names the label column."""
    tallies, origin = [Tally() for _ in models], models[0].origin
    remembered = bool(origin.label_map) and not reading.label_map
    reading = replace(reading, label_map=origin.label_map) if remembered else reading
    outcomes, ids, target = [], [], ""
    for table in batches_for(models[0], paths, reading, progress):
        found = [score(model, table) for model in models]
        for tally, verdicts in zip(tallies, found, strict=True):
            tally.add(table, verdicts)
        if not table.cells.height:
            continue
        target = _label_column(table, reading, origin.target)
        labels = table.cells[target].alias("label").cast(pl.String)
        id_column = find_id(table, reading.id, origin.id)
        ids.append(as_text(table.cells[id_column]) if id_column else labels.clear(len(labels)))
        outcomes.append(list(map(outcomes_of, models, found, repeat(labels))))
        if sample:
            sample.add(table, found[0].predictions)
    if not ids:
        raise DataError("The data has no rows.")
    places = pl.DataFrame({"id": pl.concat(ids)}).with_row_index("row", offset=1)
    notes = ["The labels were renamed by the --label-map of training."] if remembered else []
    return [
        _evaluation(model, pool(parts), places, target, notes + tally.notes())
        for model, tally, parts in zip(models, tallies, zip(*outcomes, strict=True), strict=True)
    ]


def outcomes_of(model: Model, verdicts: Verdicts, labels: pl.Series) -> Outcomes:
    classes = model.class_names.to_list()
    return Outcomes(labels, verdicts.predictions, classes, verdicts.probabilities)


def _label_column(table: Table, reading: ReadOptions, remembered: str | None) -> str:
    target = find_target(table, reading.target, remembered)
    if target is None:
        expected = f" {remembered!r}" if remembered else ""
        raise DataError(
            f"The data has no label column{expected}. Name one with --target, or give a file "
            "of labels with --labels."
        )
    return target


def _evaluation(
    model: Model, outcomes: Outcomes, places: pl.DataFrame, target: str, first_notes: list[str]
) -> Evaluation:
    labels, notes = align_labels(outcomes.labels, outcomes.classes)
    readable = outcomes.verdicts.is_not_null()
    if unlabelled := int((labels.is_null() & readable).sum()):
        notes.append(f"Left out {counted(unlabelled, 'row')} with no label.")
    scored = labels.is_not_null() & readable
    # These labels may have a class named `review` that the model lacks.
    unlike_any_class = review_verdict({*outcomes.classes, *labels.unique()})
    verdicts = outcomes.verdicts.replace(review_verdict(outcomes.classes), unlike_any_class)
    outcomes = replace(outcomes, labels=labels, verdicts=verdicts).filter(scored.to_numpy())
    if outcomes.labels.is_empty():
        raise DataError(f"No readable row has a label in the column {target!r}.")
    if not outcomes.labels.is_in(outcomes.classes).any():
        notes.append(
            f"No label in the column {target!r} is one of the model's classes, "
            f"{listed(outcomes.classes)}. Is it the right --target?"
        )
    notes = [*first_notes, *notes, *_false_alarms(model, outcomes)]
    return Evaluation(model, outcomes, measure(outcomes), places.filter(scored), notes)


def _false_alarms(model: Model, outcomes: Outcomes) -> list[str]:
    if not (alarm := model.policy.alarm):
        return []
    benign = outcomes.classes[alarm.benign]
    verdicts = outcomes.verdicts.filter(outcomes.labels == benign)
    if verdicts.is_empty():
        return []
    rate = float((verdicts.is_in(outcomes.classes) & (verdicts != benign)).to_numpy().mean())
    low, high = map(percent, wilson(rate, len(verdicts)))
    return [
        f"False alarms on this data: {percent(rate)} of {len(verdicts):,} {benign!r} rows (95% "
        f"interval {low} to {high}), for a budget of {percent(alarm.reached.budget)}."
    ]
