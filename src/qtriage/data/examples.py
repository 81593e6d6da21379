"""Labelled rows, as every learner takes them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from qtriage.encoders.hashing import distinct_keys, hash_rows, mix
from qtriage.errors import DataError
from qtriage.readers.table import Kind, Table

Label = str | int | float | bool

MAX_CLASSES = 1000


@dataclass(frozen=True)
class Examples:
    features: pl.DataFrame
    """Conformed to the schema."""
    kinds: Mapping[str, Kind]
    labels: np.ndarray
    """Indices into `classes`. A fold or a shard may lack some classes."""
    classes: list[Label]
    weights: np.ndarray
    """All above 0."""

    @classmethod
    def of(
        cls,
        features: pl.DataFrame,
        kinds: Mapping[str, Kind],
        labels: pl.Series,
        weights: np.ndarray | None = None,
    ) -> "Examples":
        """Number the classes, and leave out the rows that weigh nothing."""
        weights = np.ones(len(labels)) if weights is None else np.asarray(weights, np.float64)
        classes, codes = number_classes(labels, weights)
        examples = cls(features, kinds, codes, classes.to_list(), weights)
        return examples if weights.all() else examples.take(np.flatnonzero(weights))

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: np.ndarray) -> "Examples":
        """The examples at these row numbers."""
        labels, weights = self.labels[rows], self.weights[rows]
        taken = replace(self, features=self.features[rows], labels=labels, weights=weights)
        if "hashes" in vars(self):  # On a wide table they take long to work out again.
            vars(taken)["hashes"] = self.hashes[rows]
        return taken

    def knowing(self, feature_hashes: np.ndarray) -> "Examples":
        """The same examples, spared the hashing of their features."""
        vars(known := replace(self))["hashes"] = mix(feature_hashes, self.labels)
        return known

    def as_table(self) -> Table:
        labels, kinds = pl.Series(self.classes).gather(self.labels), dict(self.kinds)
        return Table(self.features, kinds=kinds, labels=labels, weights=self.weights, guard=False)

    @cached_property
    def counts(self) -> np.ndarray:
        """The weight of each class. It is summed in ascending order, which fixes its last bit."""
        order = np.argsort(self.weights) if np.ptp(self.weights) else slice(None)
        return np.bincount(self.labels[order], self.weights[order], len(self.classes))

    def keys(self, seed: int) -> np.ndarray:
        """A random key for each example that follows from its content, never from its position."""
        return mix(self._unseeded_keys, seed)

    @cached_property
    def hashes(self) -> np.ndarray:
        """Of each row's features and label."""
        return mix(hash_rows(self.features), self.labels)

    @cached_property
    def _unseeded_keys(self) -> np.ndarray:
        return distinct_keys(mix(self.hashes, self.weights.view(np.uint64)))


def number_classes(labels: pl.Series, weights: np.ndarray) -> tuple[pl.Series, np.ndarray]:
    """The sorted classes, and each row's index into them."""
    if labels.has_nulls():
        raise DataError(f"{labels.null_count():,} labels are missing. Leave those rows out.")
    distinct = labels.unique().sort()
    if len(distinct) > MAX_CLASSES:
        raise DataError(
            f"The labels have {len(distinct):,} distinct values, and the limit is {MAX_CLASSES:,} "
            "classes. Is this the right column?"
        )
    codes = labels.replace_strict(distinct, np.arange(len(distinct), dtype=np.int32)).to_numpy()
    present = distinct.filter(np.bincount(codes, weights, len(distinct)) > 0)
    if not len(present):
        raise DataError("The data has no labelled rows.")
    if len(present) == 1 < len(distinct):
        raise DataError(f"The weights leave one class, {present[0]!r}, of {len(distinct)}.")
    return distinct, codes
