"""Which labels are probably wrong: those that models of the other rows find hard to believe."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from qtriage.analyst.inputs import labelled_table
from qtriage.analyst.rows import Naming, without_idle_place
from qtriage.data.examples import Examples
from qtriage.data.roles import (
    ColumnChoice,
    assign_roles,
    infer_columns,
    labelled_numbers,
    with_several_classes,
)
from qtriage.docstrings import with_shared_parameters
from qtriage.models.cross_fit import fold_numbers
from qtriage.models.registry import learner_for
from qtriage.progress import Progress
from qtriage.readers import ReadOptions, Table
from qtriage.readers.side.worksheet import LABEL, LIKELIER
from qtriage.readers.table import FILE
from qtriage.workers import run_in_threads

FOLDS = 5
_TREES = {
    "model": "trees",
    "n_estimators": 35,
    "learning_rate": 0.3,
    # Unlike the default's trees, these must not learn a lone row, whose label may be wrong.
    "min_child_weight": 0.3,
    "reg_lambda": 3.0,
    "max_delta_step": 1.0,
    "balance": 0.0,
}
_COLUMNS = [LABEL, LIKELIER, "doubt", "p_label", "p_likelier"]
_TINY = 1e-12


class Doubts(NamedTuple):
    frame: pl.DataFrame
    rows: int
    notes: list[str]


@with_shared_parameters
def check_labels(
    data: Any,
    y: Any = None,
    *,
    drop: Sequence[str] = (),
    keep: Sequence[str] = (),
    seed: int = 0,
    **options: Any,
) -> pl.DataFrame:
    """Find the rows whose label is probably wrong.

    Boosted trees score each row without having seen it, in five folds. A class is not doubted for
    being rare.

    Parameters
    ----------
    data : paths, data frame, array or Dataset
        Files or folders in any format that the command reads, a table, or what ``read`` gave.
    $y
    $choice
    seed : int, default 0
        It fixes the folds and the trees.
    $options

    Returns
    -------
    polars.DataFrame
        The most doubtful row first.
        A line names its row by its id or, lacking one, in ``row``, which counts from 1.

        - ``label`` and ``likelier``: the class that it has, and the one that the trees prefer.
        - ``doubt``: how sure it is that the label is wrong, up to 1.
        - ``p_label`` and ``p_likelier``: the probabilities of those two classes.

    Examples
    --------
    >>> import polars as pl
    >>> import qtriage
    >>> flows = pl.DataFrame({"duration": [at / 100 + 30 * (at % 2) for at in range(100)]})
    >>> labels = ["scan", "benign"] * 50
    >>> labels[50] = "benign"
    >>> qtriage.check_labels(flows, labels).select("row", "likelier").row(0)
    (51, 'scan')
    """
    reading = ReadOptions(**options, name_files=True)
    table = labelled_table(data, y, reading)
    return doubt_labels(table, reading, ColumnChoice.of(drop, keep), seed).frame


def doubt_labels(
    as_read: Table,
    reading: ReadOptions,
    choice: ColumnChoice,
    seed: int = 0,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Doubts:
    names = Naming(None, reading, _COLUMNS).of(as_read)
    as_read = replace(as_read, cells=as_read.cells.drop(FILE, strict=False))
    table = assign_roles(as_read, reading, choice)
    numbers, table = labelled_numbers(as_read, table), with_several_classes(table)
    inferred = infer_columns(table)
    examples = Examples.of(inferred.features, inferred.schema.kinds, table.labels)
    probabilities = _out_of_fold(examples, seed, jobs, progress)
    doubted = doubtful(probabilities, examples.labels)
    classes, at = pl.Series(examples.classes), doubted["at"].to_numpy()
    lines = names[numbers[at]].with_columns(
        classes.gather(examples.labels[at]).alias(LABEL),
        classes.gather(doubted[LIKELIER]).alias(LIKELIER),
        *doubted.select(pl.col(_COLUMNS[2:]).round(6)),
    )
    return Doubts(without_idle_place(lines), len(examples), list(table.notes))


def doubtful(probabilities: np.ndarray, labels: np.ndarray) -> pl.DataFrame:
    """From out-of-fold probabilities: each doubted row, `at`, with its figures.

    A model's word against a label counts only as far as it can tell that class at all.
    """
    rows, shares = np.arange(len(labels)), np.bincount(labels) / len(labels)
    own, others = probabilities[rows, labels].astype(np.float64), probabilities.copy()
    others[rows, labels] = 0
    likelier = others.argmax(axis=1)
    other = others[rows, likelier].astype(np.float64)
    # How often the rows that get a high probability of a class have it, beyond chance.
    precision = np.bincount(labels, own**2) / (np.square(probabilities).sum(axis=0) + _TINY)
    skill = ((precision - shares) / (1 - shares)).clip(0, 1)[labels]
    is_unlikely = own < np.minimum(4 * skill**2, 0.5) * other
    is_more_than_rare = own / shares[labels] < other / shares[likelier]
    doubt = skill * other / (skill * other + own + _TINY)
    columns = {"at": rows, LIKELIER: likelier, "doubt": doubt, "p_label": own, "p_likelier": other}
    found = pl.DataFrame(columns).filter(is_unlikely & is_more_than_rare)
    return found.sort("doubt", descending=True, maintain_order=True)


def _out_of_fold(
    examples: Examples, seed: int, jobs: int | None, progress: Progress | None
) -> np.ndarray:
    """In threads, since the trees need less time than a process takes to start."""
    learner, order = learner_for(_TREES | {"seed": seed}), np.argsort(examples.keys(seed))
    folds = np.empty(len(examples), np.intp)
    folds[order] = fold_numbers(examples.labels[order], FOLDS)
    held = [folds == fold for fold in np.unique(folds)]
    calls = [partial(learner.fit_without, examples, rows, 1) for rows in held]
    probabilities = np.zeros((len(examples), len(examples.classes)), np.float32)
    for rows, (_, scores) in zip(held, run_in_threads(calls, jobs, progress), strict=True):
        probabilities[rows] = scores[0]
    return probabilities
