"""Training and test rows: stratified, by group or by time, as a holdout or as folds."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from qtriage.errors import DataError

Indices = NDArray[np.intp]

_HOLDOUT_PARTS = 5
"""A holdout tests on one part in five."""


class Fold(NamedTuple):
    """Row numbers, in their order in the data."""

    train: Indices
    test: Indices


def duplicate_groups(features: pl.DataFrame) -> Indices:
    """For each row, the number of the first row with the same features."""
    _, first, group = np.unique(features.hash_rows(), return_index=True, return_inverse=True)
    return first[group]


def value_groups(values: pl.Series) -> Indices:
    """A number for each distinct value. The rows that have none are one more group."""
    return values.rank("dense").fill_null(0).to_numpy().astype(np.intp)


def group_folds(labels: pl.Series, groups: Indices, folds: int | None, seed: int) -> list[Fold]:
    """Keep each group on one side, and spread each class as evenly as the groups allow.

    With a group for each row, this is the stratified split. `folds=None` gives one holdout.
    """
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if len(sizes) < (folds or 2):
        raise DataError(
            f"The split needs {folds or 2} rows or groups that differ, and the data has "
            f"{len(sizes)}."
        )
    classes = value_groups(labels)
    rarity = np.argsort(np.argsort(np.bincount(classes), kind="stable"))[classes]
    stratum = np.full(len(sizes), rarity.max())
    np.minimum.at(stratum, group, rarity)
    # Dealt like cards: by each group's rarest class, then by size, with ties shuffled.
    order = np.lexsort((np.random.default_rng(seed).random(len(sizes)), -sizes, stratum))
    parts = folds or min(_HOLDOUT_PARTS, len(sizes))
    part = (np.argsort(order) % parts)[group]
    if folds:
        return [_fold(part != number, part == number) for number in range(folds)]
    test = part == parts // 2
    # A class that lies wholly in the holdout could only be missed, so its groups train.
    stranded = np.isin(group, group[~np.isin(classes, classes[~test])])
    if (test & ~stranded).any():
        test &= ~stranded
    return [_fold(~test, test)]


def time_folds(times: pl.Series, folds: int | None, within: pl.Series | None = None) -> list[Fold]:
    """Test on later rows than were trained on. Equal times stay on one side.

    A holdout tests on the last fifth. Folds cut the rows into one more block than there are folds,
    and test each block after training on all before it. With `within`, each class has its own cuts.
    """
    rows = pl.DataFrame({"time": times, "class": 0 if within is None else within})
    # Rows of one time are placed by their middle, and the earliest always train.
    rank = pl.col("time").rank("average").over("class")
    position = pl.when(rank > rank.min().over("class")).then((rank - 0.5) / pl.len().over("class"))
    blocks = folds + 1 if folds else _HOLDOUT_PARTS
    block = rows.select((position.fill_null(0) * blocks).floor()).to_series().to_numpy()
    tested = range(1, blocks) if folds else [blocks - 1]
    splits = [_fold(block < number, block == number) for number in tested]
    if not all(len(fold.test) for fold in splits):
        raise DataError(f"The column {times.name!r} has too few different times for this split.")
    return splits


def _fold(train: NDArray[np.bool_], test: NDArray[np.bool_]) -> Fold:
    return Fold(np.flatnonzero(train), np.flatnonzero(test))
