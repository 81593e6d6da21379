"""Labelled rows, as every learner takes them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
import polars as pl

from qtriage.decision.policy import Policy
from qtriage.encoders.hashing import distinct_keys, hash_rows, mix
from qtriage.models.model import Label, Scorer, members
from qtriage.models.profile import PROFILED_ROWS, Profile
from qtriage.qlearning.order import weighted_pass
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

    def scored(self, probabilities: np.ndarray) -> "HeldOut":
        return HeldOut(probabilities, self.labels, self.weights)

    def keys(self, seed: int) -> np.ndarray:
        """A random key for each example that follows from its content, never from its position."""
        return mix(self._unseeded_keys, seed)

    def profile(self, scorer: Scorer) -> Profile:
        """Of the columns that `scorer` reads, on a fair sample of the examples."""
        read = {name for member in members(scorer) for name in member.encoder.columns}
        order = np.argsort(self.keys(0))
        sample = order[weighted_pass(self.weights[order], min(len(self), PROFILED_ROWS))]
        kinds = {name: kind for name, kind in self.kinds.items() if name in read}
        return Profile.fit(self.features[list(kinds) or self.features.columns][sample], kinds)

    @cached_property
    def _unseeded_keys(self) -> np.ndarray:
        hashes = mix(mix(hash_rows(self.features), self.labels), self.weights.view(np.uint64))
        return distinct_keys(hashes)


class HeldOut(NamedTuple):
    """Scores of rows that training did not learn from, on which a decision can be fitted."""

    probabilities: np.ndarray
    labels: np.ndarray
    weights: np.ndarray


class Fitted(NamedTuple):
    scorer: Scorer
    notes: list[str]
    held_out: HeldOut | None = None
    policy: Policy | None = None


class Learner(Protocol):
    """Settings and a seed. What it fits is a function of those and of the set of examples."""

    def describe(self) -> dict[str, Any]:
        """The settings as JSON values, with the kind of learner under ``model``."""

    def check(self, kinds: Mapping[str, Kind], classes: list[Label]) -> None:
        """Refuse settings that do not fit these columns and classes."""

    def fit(self, examples: Examples, progress: Progress | None = None) -> Fitted: ...
