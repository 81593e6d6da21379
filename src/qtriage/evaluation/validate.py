"""An honest estimate of a learner's score, from splits of one labelled set."""

from dataclasses import dataclass, replace
from functools import partial

import msgspec
import numpy as np
import polars as pl

from qtriage.data.columns import report_columns
from qtriage.data.conversations import (
    HANDFUL,
    conversation_numbers,
    conversations_by_class,
    handful_notes,
)
from qtriage.data.roles import infer_columns, plain_column
from qtriage.errors import DataError, SettingsError
from qtriage.evaluation.evaluate import outcomes_of
from qtriage.evaluation.intervals import confidence_intervals
from qtriage.evaluation.metrics import Outcomes, measure, pool
from qtriage.evaluation.splits import (
    Fold,
    Indices,
    duplicate_groups,
    group_folds,
    time_folds,
    value_groups,
)
from qtriage.evaluation.validation import FoldReport, Validation
from qtriage.models.specification import Specification
from qtriage.pipeline.fitting import as_specified, fit
from qtriage.pipeline.scoring import Tally, score
from qtriage.progress import Progress
from qtriage.readers import Table
from qtriage.readers.names import distinct_names
from qtriage.schema.cells import to_categories
from qtriage.schema.labels import class_counts
from qtriage.schema.times import parse_times
from qtriage.wording import listed
from qtriage.workers import run_all

_SPLIT_COLUMN = "used for the split"
_WITHOUT_COLUMN = ("auto", "stratified", "duplicates", "conversations", "captures")
_FOLDS = 5


@dataclass(frozen=True)
class Split:
    """How to split. Without `folds`, one fifth is held out, unless the groups are too few."""

    spec: str = "auto"
    folds: int | None = None
    within_class: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        if self.kind not in (("group", "time") if self.column else _WITHOUT_COLUMN):
            raise SettingsError(
                f"--split is {', '.join(_WITHOUT_COLUMN)}, group:COLUMN or time:COLUMN, "
                f"not {self.spec!r}."
            )
        if self.folds is not None and self.folds < 2:
            raise SettingsError("--folds is 2 or more. Leave it out for a holdout.")
        if self.within_class and self.kind != "time":
            raise SettingsError("--within-class applies to --split time:COLUMN alone.")

    @property
    def kind(self) -> str:
        return self.spec.partition(":")[0]

    @property
    def column(self) -> str:
        return self.spec.partition(":")[2]


def validate(
    table: Table,
    specification: Specification,
    split: Split,
    progress: Progress | None = None,
    captures: pl.Series | None = None,
    names: pl.Series | None = None,
) -> Validation:
    """Train and test on each fold of labelled rows. `captures` names the capture of each.

    With the rows' `names`, the result has a line of scores for each row that was tested.
    """
    table, keys = _split_keys(whole := table, split)
    conversations = conversation_numbers(table)
    by_class = conversations_by_class(table.labels, conversations)
    split, notes = _settled(split, table.labels, by_class, captures)
    if split.kind == "captures":
        keys = captures
    found = infer_columns(as_specified(table, specification))
    twins = duplicate_groups(found.features)
    groups = twins
    if keys is not None and split.kind != "time":
        groups = value_groups(keys)
    elif conversations is not None and split.kind == "conversations":
        groups = conversations
    folds = _folds(table.labels, split, keys, groups)
    parts, notes = [], [*table.notes, *notes, *handful_notes(by_class)]
    if conversations is not None and (shared := _seen_in_training(conversations, folds).mean()):
        notes.append(f"{shared:.1%} of test rows are in a conversation that training has too.")
    for number, (outcomes, fold_notes) in enumerate(_tests(table, folds, specification, progress)):
        parts.append(outcomes)
        notes += [f"Fold {number + 1}: {note}" if split.folds else note for note in fold_notes]
    pooled = pool(parts)
    tested = np.concatenate([fold.test for fold in folds])
    scores = None
    if names is not None:
        scores = _score_lines(pooled, folds, names.gather(_with_keys(whole, split)[tested]))
        scores = scores[np.argsort(tested)]
    seen = _seen_in_training(twins, folds)
    intervals = confidence_intervals(pooled, groups[tested], split.seed)
    if len(np.unique(groups[tested])) == 1:  # Resampling it would show no spread at all.
        intervals = msgspec.structs.replace(intervals, macro_f1=(0.0, 1.0), weighted_f1=(0.0, 1.0))
        notes.append("The test rows are one group, which bounds no score. Try --folds.")
    return Validation(
        split=split.spec,
        metrics=measure(pooled),
        intervals=intervals,
        duplicate_share=float(seen.mean()),
        unseen=None if seen.all() else measure(pooled.filter(~seen)),
        folds=[
            FoldReport(
                class_counts(table.labels.gather(fold.train)),
                class_counts(part.labels),
                measure(part).macro_f1,
                _cuts(keys, fold, part.labels, split),
                _tested_captures(keys, fold, split),
            )
            for fold, part in zip(folds, parts, strict=True)
        ],
        conversations=by_class,
        columns=report_columns(found, table.labels),
        notes=notes,
        scores=scores,
    )


def _settled(
    split: Split, labels: pl.Series, conversations: dict[str, int], captures: pl.Series | None
) -> tuple[Split, list[str]]:
    """What `auto` stands for here, in folds where one holdout would be a matter of luck."""
    kind, notes = split.kind, []
    homes = {} if captures is None else conversations_by_class(labels, value_groups(captures))
    count = 1 if captures is None else captures.n_unique()
    lone = [name for name in homes if homes[name] == 1]
    if kind == "auto" and not conversations:
        kind = "stratified"
    elif kind == "auto":
        kind = "captures" if len(homes) - len(lone) >= 2 else "conversations"
        if count > 1 and kind == "conversations":
            notes.append(f"Whole captures were not held out: only one has {listed(lone)}.")
    if kind == "conversations":
        if not conversations:
            raise DataError("--split conversations needs source and destination addresses.")
        is_luck = min(conversations.values()) < HANDFUL
        usual = min(_FOLDS, sum(conversations.values())) if is_luck else None
        return replace(split, spec=kind, folds=split.folds or usual), notes
    if kind == "captures":
        if count < 2:
            raise DataError("--split captures needs two captures or more, as files or folders.")
        if lone:
            notes.append(f"Only one capture has {listed(lone)}, so held out it is missed.")
        asked = split.folds if split.kind == kind else min(split.folds or _FOLDS, count)
        return replace(split, spec=kind, folds=asked or min(_FOLDS, count)), notes
    return (split if kind == split.kind else replace(split, spec=kind)), notes


def _seen_in_training(groups: Indices, folds: list[Fold]) -> np.ndarray:
    """For each test row of each fold, whether its group has a training row."""
    return np.concatenate([np.isin(groups[fold.test], groups[fold.train]) for fold in folds])


def _tested_captures(captures: pl.Series | None, fold: Fold, split: Split) -> list[str]:
    if captures is None or split.kind != "captures":
        return []
    return captures.gather(fold.test).unique().sort().to_list()


def _split_keys(table: Table, split: Split) -> tuple[Table, pl.Series | None]:
    """The groups or times to split by. Their column is no feature unless it is kept."""
    if not split.column:
        return table, None
    name = plain_column(table.cells, split.column, split.kind)
    if name not in table.keep:
        table = replace(table, excluded={name: _SPLIT_COLUMN} | table.excluded)
    if split.kind == "group":
        return table, to_categories(table.cells[name])
    times = parse_times(table.cells[name])
    if not times.count():
        raise DataError(f"The column {name!r} holds no times.")
    return table.without(times.is_null(), f"with no time in {name!r}"), times.drop_nulls()


def _with_keys(table: Table, split: Split) -> np.ndarray:
    """The numbers of the rows that `_split_keys` keeps."""
    if split.kind != "time":
        return np.arange(table.cells.height)
    times = parse_times(table.cells[plain_column(table.cells, split.column, split.kind)])
    return np.flatnonzero(times.is_not_null())


def _score_lines(outcomes: Outcomes, folds: list[Fold], names: pl.Series) -> pl.DataFrame:
    numbers = np.repeat(np.arange(len(folds)) + 1, [len(fold.test) for fold in folds])
    columns = zip(outcomes.classes, outcomes.probabilities.T, strict=True)
    lines = pl.DataFrame(
        {"fold": numbers, "label": outcomes.labels, "prediction": outcomes.verdicts}
        | {f"p_{name}": column for name, column in columns}
    )
    return lines.insert_column(0, names.alias(distinct_names([*lines.columns, names.name])[-1]))


def _folds(labels: pl.Series, split: Split, keys: pl.Series | None, groups: Indices) -> list[Fold]:
    if keys is not None and split.kind == "time":
        folds = time_folds(keys, split.folds, labels if split.within_class else None)
    else:
        groups = np.arange(len(labels)) if split.kind == "stratified" else groups
        folds = group_folds(labels, groups, split.folds, split.seed)
    # A threat that is one conversation is missed once that is held out, and the score says so.
    is_a_finding = split.kind in ("conversations", "captures")
    if not is_a_finding and any(labels.gather(fold.train).n_unique() < 2 for fold in folds):
        hint = " Try --within-class." if split.kind == "time" and not split.within_class else ""
        raise DataError(f"The split {split.spec!r} leaves one class to train on.{hint}")
    return folds


def _tests(
    table: Table, folds: list[Fold], specification: Specification, progress: Progress | None
) -> list[tuple[Outcomes, list[str]]]:
    """Several folds run side by side. One alone is quicker here than in a new process."""
    calls = (
        partial(_test, table.take(fold.train), table.take(fold.test), specification)
        for fold in folds
    )
    if len(folds) == 1:
        return [next(calls)(progress)]
    return run_all(calls, specification.learner.jobs, progress, len(folds))


def _test(
    train: Table, test: Table, specification: Specification, progress: Progress | None = None
) -> tuple[Outcomes, list[str]]:
    if train.labels.n_unique() == 1:
        only, rows = train.labels[0], len(test.labels)
        verdicts_of_one = pl.repeat(only, rows, eager=True)
        outcomes = Outcomes(test.labels, verdicts_of_one, [only], np.ones((rows, 1), np.float32))
        return outcomes, [f"Only {only!r} was left to train on, so every other class is missed."]
    model, tally = fit(specification, train, progress).model, Tally()
    tally.add(replace(test, notes=()), verdicts := score(model, test))
    return outcomes_of(model, verdicts, test.labels), [*model.notes, *tally.notes()]


def _cuts(times: pl.Series | None, fold: Fold, labels: pl.Series, split: Split) -> dict[str, str]:
    if times is None or split.kind != "time":
        return {}
    tested = pl.DataFrame({"time": times.gather(fold.test), "of": labels})
    if not split.within_class:
        tested = tested.with_columns(of=pl.lit("all"))
    first = tested.group_by("of").min().sort("of")
    return {name: str(time).removesuffix(".0") for name, time in first.iter_rows()}
