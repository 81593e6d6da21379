"""The scores of models on labelled rows."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from qtriage.data.profile import PROFILED_ROWS
from qtriage.data.roles import find_id, find_target
from qtriage.data.sampling import row_draws
from qtriage.decision.scores import review_verdict
from qtriage.display import Block, Displayed, Grid, as_json_values
from qtriage.errors import DataError
from qtriage.escaping import as_text
from qtriage.evaluation.metric_tables import class_notes, metric_blocks
from qtriage.evaluation.metrics import Metrics, Outcomes, Totals
from qtriage.evaluation.mistakes import Mistake, worst_mistakes
from qtriage.models.model import Model
from qtriage.pipeline.scoring import Tally, Verdicts, parts, score
from qtriage.readers import ReadOptions, Table, concatenate
from qtriage.schema.labels import align_labels
from qtriage.statistics import wilson
from qtriage.wording import counted, listed, percent

_ROWS_OF_A_VERDICT = 40
_LABELS_COMPARED = 100_000


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(Displayed):
    """A model's scores on labelled rows.

    Its ``tables`` are ``"classes"``, ``"confusion"`` and ``"mistakes"``.

    Attributes
    ----------
    name : str
        The model's folder, or its estimator's class.
    metrics : Metrics
        The scores, such as ``metrics.macro_f1``.
    mistakes : list of dict
        Up to 25 wrong verdicts of which the model was surest. Each has its ``row`` in the data,
        counted from 1, and its ``id`` if it has one.
    class_of : dict
        For each label as it was written, the class that it counted as.
    notes : list of str
        What was left out, and which cells were unlike training's.
    against : dict
        The evaluation of each other model, by its name.
    """

    name: str
    model: Model
    totals: Totals
    metrics: Metrics
    mistakes: list[Mistake]
    class_of: dict[str, str]
    notes: list[str]
    against: dict[str, "Evaluation"] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        """Every figure as plain values.

        Returns
        -------
        dict
            What ``qtriage evaluate --json`` prints.
        """
        beside = {name: each.to_dict() for name, each in self.against.items()}
        others = {"against": beside} if beside else {}
        return as_json_values(self.metrics, {"notes": self.notes}, others)

    def blocks(self) -> Iterator[Block]:
        if self.against:
            yield f"== {self.name} =="
        yield from metric_blocks(self.metrics)
        header = ["Row", "Id", "Label", "Verdict", "Confidence"]
        rows = [[each[title.lower()] for title in header] for each in self.mistakes]
        yield Grid("mistakes", header, rows, shown=False)
        for name, other in self.against.items():
            yield from ("", f"== {name} ==")
            for block in other.blocks():
                yield block._replace(name=None) if isinstance(block, Grid) else block

    def shown_notes(self) -> list[str]:
        others = (note for other in self.against.values() for note in other.shown_notes())
        return [*class_notes(self.metrics), *self.notes, *others]


class Sample:
    """A bounded random sample of the rows that pass, and a few more of each rare verdict."""

    def __init__(self) -> None:
        self._generator = row_draws()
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


def evaluate_batches(
    named: Mapping[str, Model],
    batches: Iterable[Table],
    reading: ReadOptions,
    sample: Sample | None = None,
    notes: Sequence[str] = (),
) -> dict[str, Evaluation]:
    """Score each model on the same rows, which are read once. The first names the label column."""
    models = list(named.values())
    marked, origin = [_Marking(*each) for each in named.items()], models[0].origin
    at_once, rows, target = min(model.rows_at_once for model in models), 0, ""
    for table in (part for batch in batches for part in parts(batch, at_once)):
        found = [score(model, table) for model in models]
        for marking, verdicts in zip(marked, found, strict=True):
            marking.tally.add(table, verdicts)
        if not table.cells.height:
            continue
        target = _label_column(table, reading, origin.target)
        labels = table.cells[target].alias("label").cast(pl.String)
        id_column = find_id(table, reading.id, origin.id)
        ids = as_text(table.cells[id_column]) if id_column else labels.clear(len(labels))
        places = pl.DataFrame({"id": ids}).with_row_index("row", offset=rows + 1)
        rows += len(labels)
        for marking, verdicts in zip(marked, found, strict=True):
            marking.add(verdicts, labels, places)
        if sample:
            sample.add(table, found[0].predictions)
    if not rows:
        raise DataError("The data has no rows.")
    return {marking.name: marking.evaluation(target, notes) for marking in marked}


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


class _Marking:
    """One model's verdicts against the labels, batch by batch. It keeps no row."""

    def __init__(self, name: str, model: Model) -> None:
        self.name, self.model, self.tally = name, model, Tally()
        self._totals = Totals(model.class_names.to_list())
        self._written: Counter[str | None] = Counter()
        self._mistakes: list[Mistake] = []

    def add(self, verdicts: Verdicts, written: pl.Series, places: pl.DataFrame) -> None:
        outcomes = outcomes_of(self.model, verdicts, written)
        if verdicts.novelty is not None:  # Unasked, only a model of one class gives it.
            outcomes = replace(outcomes, probabilities=1 - verdicts.novelty.to_numpy()[:, None])
        readable = outcomes.verdicts.is_not_null()
        self._written.update(dict(outcomes.labels.filter(readable).value_counts().iter_rows()))
        labels, _ = align_labels(outcomes.labels, outcomes.classes)
        scored = labels.is_not_null() & readable
        if scored.any():
            outcomes = replace(outcomes, labels=labels).filter(scored.to_numpy())
            self._totals.add(outcomes)
            self._mistakes = worst_mistakes(self._mistakes, outcomes, places.filter(scored))

    def evaluation(self, target: str, first_notes: Sequence[str]) -> Evaluation:
        totals, classes = self._totals, self._totals.classes
        if totals.pairs.is_empty():
            raise DataError(f"No readable row has a label in the column {target!r}.")
        class_of, notes = self._classes_of_labels()
        if unlabelled := self._written.total() - int(totals.pairs["rows"].sum()):
            notes.append(f"Left out {counted(unlabelled, 'row')} with no label.")
        # Batches may have spelt a class that the model lacks in different ways.
        names = list(dict.fromkeys([*classes, *class_of.values()]))
        labels, _ = align_labels(totals.pairs["label"], names)
        # And such a class may be named `review`.
        verdicts = pl.col("verdict").replace(review_verdict(classes), review_verdict(names))
        totals.pairs = totals.pairs.with_columns(
            verdicts, label=labels.fill_null(totals.pairs["label"])
        )
        if not labels.is_in(classes).any():
            notes.append(
                f"No label in the column {target!r} is one of the model's classes, "
                f"{listed(classes)}. Is it the right --target?"
            )
        if len(classes) == 1:
            notes.append(f"The areas say how well novelty tells {classes[0]!r} from all the rest.")
        if totals.rankings.binned:
            notes.append("With so many scores, the areas and curves come from fine bins of them.")
        notes = [*first_notes, *self.tally.notes(), *notes, *_false_alarms(self.model, totals)]
        metrics = totals.metrics()
        return Evaluation(self.name, self.model, totals, metrics, self._mistakes, class_of, notes)

    def _classes_of_labels(self) -> tuple[dict[str, str], list[str]]:
        """The commonest spelling names a class, so each is repeated in proportion to its rows."""
        written = pl.Series("label", list(self._written), pl.String)
        share = min(1, _LABELS_COMPARED / self._written.total())
        repeats = np.ceil(share * np.array(list(self._written.values()))).astype(int)
        labels = written.gather(np.repeat(np.arange(len(written)), repeats))
        aligned, notes = align_labels(labels, self._totals.classes)
        names = pl.DataFrame({"label": written, "class": aligned.gather(np.cumsum(repeats) - 1)})
        return dict(names.drop_nulls().iter_rows()), notes


def _false_alarms(model: Model, totals: Totals) -> list[str]:
    if not (alarm := model.policy.alarm):
        return []
    benign = totals.classes[alarm.benign]
    pairs = totals.pairs.filter(label=benign)
    if not (rows := int(pairs["rows"].sum())):
        return []
    alarms = pairs.filter(pl.col("verdict").is_in(totals.classes), pl.col("verdict") != benign)
    rate = int(alarms["rows"].sum()) / rows
    low, high = map(percent, wilson(rate, rows))
    return [
        f"False alarms on this data: {percent(rate)} of {rows:,} {benign!r} rows (95% "
        f"interval {low} to {high}), for a budget of {percent(alarm.reached.budget)}."
    ]
