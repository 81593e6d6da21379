"""Labelled rows, as every learner takes them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
import polars as pl

from qtriage.encoders.hashing import distinct_keys, hash_rows, mix
from qtriage.models.model import Label, Scorer
from qtriage.readers.table import Kind

Progress = Callable[[int, int], None]
"""Called now and then with the work done and the work in all."""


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
    ids: pl.Series | None = None

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: np.ndarray) -> "Examples":
        """The examples at these row numbers."""
        return replace(
            self,
            features=self.features[rows],
            labels=self.labels[rows],
            weights=self.weights[rows],
            ids=None if self.ids is None else self.ids[rows],
        )

    def counts(self) -> np.ndarray:
        """The weight of each class."""
        return np.bincount(self.labels, self.weights, len(self.classes))

    def keys(self, seed: int) -> np.ndarray:
        """A random key for each example that follows from its content, never from its position."""
        hashes = mix(mix(hash_rows(self.features), self.labels), self.weights.view(np.uint64))
        return mix(distinct_keys(hashes), seed)


class HeldOut(NamedTuple):
    """Scores of rows that training did not learn from, on which a decision can be fitted."""

    probabilities: np.ndarray
    labels: np.ndarray
    weights: np.ndarray


class Fitted(NamedTuple):
    scorer: Scorer
    notes: list[str]
    held_out: HeldOut | None = None


class Learner(Protocol):
    """Settings and a seed. What it fits is a function of those and of the set of examples."""

    def describe(self) -> dict[str, Any]:
        """The settings as JSON values, with the kind of learner under ``model``."""

    def check(self, kinds: Mapping[str, Kind], classes: list[Label]) -> None:
        """Refuse settings that do not fit these columns and classes."""

    def fit(self, examples: Examples, progress: Progress | None = None) -> Fitted: ...
