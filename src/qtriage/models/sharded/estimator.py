"""The scikit-learn front of the sharded learner and its store."""

import warnings
from dataclasses import KW_ONLY, dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from msgspec.structs import replace as with_fields
from sklearn.utils.validation import check_is_fitted

from qtriage.errors import SettingsError
from qtriage.estimators.adapter import to_estimator, to_learner
from qtriage.estimators.base import Classifier
from qtriage.estimators.inputs import to_ids, training_table, with_labels
from qtriage.forgetting import changes
from qtriage.forgetting.audit import Audit, audit
from qtriage.forgetting.receipts import Receipt
from qtriage.forgetting.store import Store
from qtriage.models.dqn.estimator import DQNClassifier
from qtriage.models.protocol import Learner
from qtriage.models.sharded.settings import Sharding
from qtriage.models.sharded.training import sharding_of
from qtriage.models.specification import Specification


@dataclass(repr=False, eq=False)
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

    estimator: Any = None
    n_shards: int | None = None
    _: KW_ONLY
    n_slices: int | None = None
    vote: str | None = None
    rare_rows: int | None = None
    shard_by: str | None = None
    n_jobs: int | None = None

    def learner(self) -> Learner:
        return self.specification().learner

    def shard_estimator(self, seed: int) -> Any:
        return DQNClassifier(random_state=seed) if self.estimator is None else self.estimator

    def specification(self) -> Specification:
        seed = self._seed()
        estimator = self.shard_estimator(seed)
        if isinstance(estimator, ShardedClassifier):
            raise SettingsError("A sharded model cannot be a shard of another.")
        own = self._specification_of(with_fields(to_learner(estimator, seed), jobs=self.n_jobs))
        inner = estimator.specification() if isinstance(estimator, Classifier) else own
        if own.point and inner.point and inner is not own:
            raise SettingsError("Set the operating point here or on the estimator, not on both.")
        sharding = Sharding.configure(
            own.learner,
            shards=self.n_shards,
            slices=self.n_slices,
            vote=self.vote,
            rare_rows=self.rare_rows,
            shard_by=self.shard_by,
            seed=seed,
        )
        kinds, keep = own.kinds or inner.kinds, own.keep or inner.keep
        return Specification(own.learner, sharding, own.point or inner.point, kinds, keep)

    @classmethod
    def parameters_for(cls, specification: Specification) -> dict[str, Any]:
        sharding = sharding_of(specification)
        return super().parameters_for(specification) | {
            "estimator": to_estimator(Specification(specification.learner)),
            "n_shards": sharding.shards,
            "n_slices": sharding.slices,
            "vote": sharding.vote,
            "rare_rows": sharding.rare_rows,
            "shard_by": sharding.shard_by,
            "random_state": sharding.seed,
        }

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, ids: Any = None) -> Self:
        """Train from nothing, in memory. `ids` name the rows for `forget`; rows may share one."""
        return self._fit(training_table(X, y, sample_weight, ids))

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
        rows = None if X is None else with_labels(self._table(X), y)
        ids, groups = (None if each is None else to_ids(each) for each in (ids, groups))
        request = changes.Request(ids, rows, groups, duplicates)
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
        table = with_labels(self._table(X), y, sample_weight, ids)
        return self._follow(changes.add(self._opened(), table, allow_forgotten, dry_run))

    def shard_of(self, ids: Any) -> np.ndarray:
        """Each id's home shard. Rows that share one are cheaper to forget together."""
        return changes.home_shards_of(self._opened(), to_ids(ids))

    def audit(self) -> Audit:
        """Train again from the stored rows alone, and compare the bytes."""
        return audit(self._opened())

    def save(self, folder: str | PathLike[str], replace: bool = False) -> None:
        """Write the model, its rows and its receipts. From now on, each change is made there too.

        `replace` allows discarding a model that has been changed by forget or add.
        """
        self._opened().save(self.model_, Path(folder), replace)

    def _opened(self) -> Store:
        check_is_fitted(self)
        assert self._store is not None
        self._store.jobs = self.n_jobs
        return self._store

    def _follow(self, change: changes.Change) -> Receipt:
        for note in change.notes:
            warnings.warn(note, stacklevel=3)
        if change.model:
            self.adopt(change.model, self._store)
        return change.receipt


ESTIMATOR = ShardedClassifier
