"""The scikit-learn front of the sharded learner and its store."""

import warnings
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from msgspec.structs import replace as with_fields
from sklearn.utils.validation import check_is_fitted

from qtriage.decision.point import OperatingPoint
from qtriage.errors import DataError, SettingsError
from qtriage.estimators.adapter import to_learner
from qtriage.estimators.base import Classifier
from qtriage.estimators.dqn import DQNClassifier
from qtriage.estimators.fusion import FusionClassifier
from qtriage.estimators.inputs import (
    has_names,
    sparse_width,
    to_labels,
    to_training_cells,
    to_weights,
)
from qtriage.learners.sharded import ShardedLearner
from qtriage.readers.table import Kind
from qtriage.schema.frames import as_series
from qtriage.store import changes
from qtriage.store.audit import Audit, audit
from qtriage.store.layout import Layout
from qtriage.store.receipts import Receipt
from qtriage.store.rows import Batch
from qtriage.store.store import Store


class ShardedClassifier(Classifier):
    """A vote of models trained on separate shards of the rows, which can forget rows exactly.

    After `forget` or `add` it is the very model that `fit` gives on the rows that it then has. To
    that end it keeps its rows: so does a pickle of it. docs/forgetting.md has the limits.

    Parameters
    ----------
    estimator : classifier, optional
        What each shard is; by default a `DQNClassifier`. Any scikit-learn classifier works, but
        only qtriage's and XGBoost's can be saved.
    n_shards : int, default 5
    n_slices : int, default 1
        Stages of a DQN's training, with a checkpoint after each.
    vote : {"mean", "majority"}, default "mean"
    rare_rows : int, default 2000
        A class with fewer rows is copied to several shards, unless it has a third of all rows.
        0 keeps the shards disjoint.
    shard_by : str, optional
        A column of X. Rows with the same value in it share a shard, and none is copied.
    n_jobs : int, optional
        Processes that train side by side; by default one for each core. It changes no result.
    kinds, keep, random_state, benign, max_false_alarms, costs, abstain
        As for `DQNClassifier`. `kinds`, `keep` and the last four default to the estimator's.

    Examples
    --------
    >>> import polars as pl
    >>> flows = pl.DataFrame({"bytes": [40, 900, 52, 7000] * 25}) + pl.Series(range(100)) / 200
    >>> model = ShardedClassifier(n_shards=2).fit(flows, ["scan", "benign"] * 50, ids=range(100))
    >>> model.forget([17]).rows, model.model_.counts
    (1, [49, 50])
    """

    def __init__(
        self,
        estimator: Any = None,
        n_shards: int | None = None,
        *,
        n_slices: int | None = None,
        vote: str | None = None,
        rare_rows: int | None = None,
        shard_by: str | None = None,
        kinds: Mapping[str, Kind] | None = None,
        keep: Sequence[str] | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        benign: Any = None,
        max_false_alarms: float | str | None = None,
        costs: Mapping[Any, Mapping[Any, float]] | None = None,
        abstain: bool = False,
    ) -> None:
        self.estimator = estimator
        self.n_shards = n_shards
        self.n_slices = n_slices
        self.vote = vote
        self.rare_rows = rare_rows
        self.shard_by = shard_by
        self.kinds = kinds
        self.keep = keep
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.benign = benign
        self.max_false_alarms = max_false_alarms
        self.costs = costs
        self.abstain = abstain

    def learner(self) -> ShardedLearner:
        seed = self._seed()
        estimator = DQNClassifier(random_state=seed) if self.estimator is None else self.estimator
        return ShardedLearner.configure(
            to_learner(estimator, seed),
            self.n_jobs,
            shards=self.n_shards,
            slices=self.n_slices,
            vote=self.vote,
            rare_rows=self.rare_rows,
            shard_by=self.shard_by,
            seed=seed,
        )

    def operating_point(self) -> OperatingPoint:
        own = super().operating_point()
        if not isinstance(self.estimator, Classifier) or not self.estimator.operating_point():
            return own
        if own:
            raise SettingsError("Set the operating point here or on the estimator, not on both.")
        return self.estimator.operating_point()

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Self:
        return cls(
            _estimator_for(settings["base"]),
            settings["shards"],
            n_slices=settings["slices"],
            vote=settings["vote"],
            rare_rows=settings["rare_rows"],
            shard_by=settings["shard_by"],
            random_state=settings["seed"],
        )

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, ids: Any = None) -> Self:
        """Train from nothing, in memory. `ids` name the rows for `forget`; rows may share one."""
        learner = with_fields(self.learner(), point=self.operating_point())
        cells = to_training_cells(X)
        batch = _batch(cells, y, ids, sample_weight)
        own = self.estimator if isinstance(self.estimator, Classifier) else self
        kinds = dict(self.kinds or own.kinds or {})
        if sparse_width(cells.columns):
            kinds = {cells.columns[0]: "sparse"}
        layout = Layout(kinds=kinds, keep=tuple(self.keep or own.keep or ()), guard=has_names(X))
        layout = layout.fitted_to(cells, ids is not None, self.shard_by)
        self._store, model = Store.train(learner, batch, layout)
        return self._adopt(model, cells.columns)

    def forget(
        self,
        ids: Any = None,
        *,
        X: Any = None,
        y: Any = None,
        groups: Any = None,
        duplicates: bool = False,
        dry_run: bool = False,
    ) -> Receipt:
        """Forget the rows with these `ids` or, in a model without ids, the rows `X` labelled `y`.

        `groups` are values of the `shard_by` column. `duplicates` also forgets the rows that have
        the same features; without it, a warning names them. An unknown id changes nothing.
        """
        if ids is None and X is None and groups is None:
            raise SettingsError("Name the rows to forget: give ids, or X and y, or groups.")
        rows = None if X is None else _batch(self._cells(X), y)
        request = changes.Request(_optional(ids), rows, _optional(groups), duplicates)
        change = changes.forget(self._opened(), request, dry_run)
        if left := change.duplicates:
            named = [id_ for id_ in left if id_ is not None]
            message = f"{len(left):,} of the remaining rows have the features of a forgotten one."
            message += f" Their ids: {named}." if named else " duplicates=True forgets them too."
            warnings.warn(message, stacklevel=2)
        return self._follow(change)

    def add(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        ids: Any = None,
        allow_forgotten: bool = False,
        dry_run: bool = False,
    ) -> Receipt:
        """Learn from more rows. One with a stored row's id and features corrects its label."""
        batch = _batch(self._cells(X), y, ids, sample_weight)
        change = changes.add(
            self._opened(), batch, allow_forgotten=allow_forgotten, dry_run=dry_run
        )
        return self._follow(change)

    def shard_of(self, ids: Any) -> np.ndarray:
        """Each id's home shard. Rows that share one are cheaper to forget together."""
        return changes.home_shards_of(self._opened(), _listed(ids))

    def audit(self) -> Audit:
        """Train again from the stored rows alone, and compare the bytes."""
        return audit(self._opened())

    def save(self, folder: str | PathLike[str], replace: bool = False) -> None:
        """Write the model, its rows and its receipts. From now on, each change is made there too.

        `replace` allows discarding a model that has been changed by forget or add.
        """
        self._opened().save(self.model_, Path(folder), replace)

    def _bind(self, path: Path) -> Self:
        self._store = Store.at(path)
        return self

    def _opened(self) -> Store:
        check_is_fitted(self)
        self._store.jobs = self.n_jobs
        return self._store

    def _follow(self, change: changes.Change) -> Receipt:
        for note in change.notes:
            warnings.warn(note, stacklevel=3)
        if model := change.model:
            self._adopt(model, list(dict.fromkeys([*self._columns, *model.schema.kinds])))
        return change.receipt


def _estimator_for(settings: Mapping[str, Any]) -> Any:
    if settings["model"] != "xgboost":
        kind = FusionClassifier if settings["model"] == "fusion" else DQNClassifier
        return kind.from_settings(settings)
    from xgboost import XGBClassifier

    given = {name: value for name, value in settings.items() if name not in ("model", "seed")}
    return XGBClassifier(random_state=settings["seed"], **given)


def _batch(cells: pl.DataFrame, y: Any, ids: Any = None, sample_weight: Any = None) -> Batch:
    labels, ids = to_labels(y, cells.height), _optional(ids)
    if ids is not None and len(ids) != cells.height:
        raise DataError(f"X has {cells.height:,} rows, but there are {len(ids):,} ids.")
    return Batch(cells, labels, ids, to_weights(sample_weight, cells.height))


def _optional(values: Any) -> pl.Series | None:
    return None if values is None else _listed(values)


def _listed(values: Any) -> pl.Series:
    """A lone value is one id, and never a sequence of letters."""
    if np.isscalar(values):
        return as_series([values])
    return as_series(values if hasattr(values, "dtype") else list(values))
