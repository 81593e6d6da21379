"""What `validate` finds, and how it is shown."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import msgspec
import polars as pl

from qtriage.data.column_tables import column_notes, column_tables
from qtriage.data.columns import ColumnReport
from qtriage.display import Block, Displayed, Grid, as_json_values, worded
from qtriage.evaluation.intervals import Intervals
from qtriage.evaluation.metric_tables import class_notes, metric_blocks
from qtriage.evaluation.metrics import Metrics
from qtriage.wording import counted


class FoldReport(msgspec.Struct, frozen=True):
    """Each side's rows by class, and the score."""

    train: dict[str, int]
    test: dict[str, int]
    macro_f1: float
    cuts: dict[str, str]
    """For a time split, the first time tested: under "all", or under each class."""
    captures: list[str]
    """For a split by captures, those tested."""


@dataclass(frozen=True, repr=False, eq=False)
class Validation(Displayed):
    """Scores over the test rows of all folds together.

    Its ``tables`` are ``"classes"``, ``"confusion"``, ``"folds"``, ``"columns"`` and, for
    flows, ``"conversations"``.

    Attributes
    ----------
    split : str
        How the rows were split, with ``"auto"`` settled.
    metrics : Metrics
        The scores, such as ``metrics.macro_f1``.
    intervals : Intervals
        The 95% intervals of ``macro_f1``, ``weighted_f1`` and each class's ``recall``.
    duplicate_share : float
        Of the test rows, those whose features equal a training row's.
    unseen : Metrics or None
        The scores on the other test rows alone.
    folds : list
        Each fold's ``train`` and ``test`` rows by class, its ``macro_f1``, and the ``cuts`` in
        time or the ``captures`` that it tests.
    conversations : dict
        For flows, how many conversations each class rests on.
    columns : ColumnReport
        The ``kinds`` of the features, and the reasons for the columns that were ``dropped``.
    notes : list of str
        What was left out, and what limits the estimate.
    scores : polars.DataFrame or None
        If asked for, each tested row's id or number, fold, label, prediction and probabilities.
    """

    split: str
    metrics: Metrics
    intervals: Intervals
    duplicate_share: float
    unseen: Metrics | None
    folds: list[FoldReport]
    conversations: dict[str, int]
    columns: ColumnReport
    notes: list[str]
    scores: pl.DataFrame | None = None

    def to_dict(self) -> dict[str, Any]:
        """Every figure as plain values.

        Returns
        -------
        dict
            What ``qtriage validate --json`` prints.
        """
        rest = {name: part for name, part in vars(self).items() if name != "scores"}
        return as_json_values(rest.pop("metrics"), rest)

    def blocks(self) -> Iterator[Block]:
        folds = self.folds
        yield f"Split: {self.split}, " + (f"{len(folds)} folds" if folds[1:] else "one holdout")
        if conversations := list(self.conversations.items()):
            yield Grid("conversations", ["Class", "Conversations"], conversations)
        yield from column_tables(self.columns.kinds, self.columns.dropped)
        for number, fold in enumerate(folds, 1):
            if fold.cuts:
                yield _cut_table(f"Fold {number}" if folds[1:] else "Class", fold)
        yield ""
        yield from metric_blocks(self.metrics, self.intervals)
        yield ""
        yield from _fold_blocks(folds)
        yield f"{self.duplicate_share:.1%} of test rows have an identical training row."
        if (unseen := self.unseen) and self.duplicate_share:
            yield (
                f"On the {counted(unseen.rows, 'unseen row')} alone: macro F1 "
                f"{worded(unseen.macro_f1)}, weighted F1 {worded(unseen.weighted_f1)}"
            )

    def shown_notes(self) -> list[str]:
        return [*class_notes(self.metrics), *self.notes, *column_notes(self.columns)]


def _fold_blocks(folds: list[FoldReport]) -> Iterator[Block]:
    rows = [
        (number, sum(fold.train.values()), sum(fold.test.values()), fold.macro_f1)
        for number, fold in enumerate(folds, 1)
    ]
    yield Grid("folds", ["Fold", "Train", "Test", "Macro F1"], rows, shown=False)
    if folds[0].captures:
        for fold in folds:
            yield f"Macro F1 {worded(fold.macro_f1)} with {', '.join(fold.captures)} held out"
    elif folds[1:]:
        yield f"Macro F1 by fold: {', '.join(worded(fold.macro_f1) for fold in folds)}"


def _cut_table(title: str, fold: FoldReport) -> Grid:
    train, test, cuts = fold.train, fold.test, fold.cuts
    rows = [
        (name, train.get(name, 0), test.get(name, 0), cuts.get(name, cuts.get("all")))
        for name in train | test
    ]
    return Grid(None, [title, "Train", "Test", "Tested from"], rows)
