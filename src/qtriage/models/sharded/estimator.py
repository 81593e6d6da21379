"""The scikit-learn front of the sharded learner and its store."""

import warnings
from dataclasses import KW_ONLY, dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from msgspec.structs import replace as with_fields
from sklearn.utils.validation import check_is_fitted

from qtriage.docstrings import with_shared_parameters
from qtriage.errors import SettingsError
from qtriage.estimators.adapter import to_estimator, to_learner
from qtriage.estimators.base import Classifier
from qtriage.estimators.inputs import (
    has_names,
    to_ids,
    to_labels,
    training_table,
    with_labels,
    with_other_ids,
)
from qtriage.evaluation.regression import check_update
from qtriage.forgetting import erasing, updating
from qtriage.forgetting.audit import Audit, audit
from qtriage.forgetting.changes import Change, Terms
from qtriage.forgetting.id_lists import IdList, frame_as_list, read_id_lists
from qtriage.forgetting.receipts import Receipt
from qtriage.forgetting.store import Store
from qtriage.models.dqn.estimator import DQNClassifier
from qtriage.models.protocol import Learner
from qtriage.models.sharded.settings import Sharding
from qtriage.models.sharded.training import sharding_of
from qtriage.models.specification import Specification
from qtriage.schema.frames import as_frame


@with_shared_parameters
@dataclass(repr=False, eq=False)
class ShardedClassifier(Classifier):
    """A vote of models trained on separate shards of the rows, which can forget rows exactly.

    After ``forget`` or ``add`` it is the very model that ``fit`` gives on the rows that it then
    has. To that end it keeps its rows, and so does a pickle or a deep copy of it. Copies made
    earlier and near-duplicates of a row are not reached.

    ``kinds``, ``keep``, ``costs``, ``abstain`` and the false-alarm budget default to those of
    ``estimator``.

    Parameters
    ----------
    estimator : classifier, optional
        What each shard is: by default a ``DQNClassifier``. Any scikit-learn classifier works, but
        only qtriage's and XGBoost's can be saved.
    n_shards : int, default 5
        The number of shards, up to 1,024. More of them forget faster, and predict more slowly.
    n_slices : int, default 1
        The stages of a DQN's training, with a checkpoint after each. A change restarts at its row's
        slice.
    vote : {"mean", "majority"}, default "mean"
        Weigh the shards' scores by their rows, or count their verdicts. Where rare rows are copied,
        the mean is geometric, and the first network alone scores the rows on which it is sure.
    rare_rows : int, default 2000
        A class with fewer rows goes to 2 shards, with under half as many to 4, and so on, unless it
        has a third of all rows. Where that would put the mean row in over 2 shards and over 40% of
        them, the copies are halved, down to 2. 0 keeps the shards disjoint.
    shard_by : str, optional
        A column of ``X``. Rows with the same value in it share a shard, and none is copied. It is
        not learnt from unless ``keep`` names it.
    $point
    $estimator

    Attributes
    ----------
    $attributes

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

    def learner(self) -> Learner:
        return self.specification().learner

    def shard_estimator(self, seed: int) -> Any:
        """What each shard is.

        :meta private:
        """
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

    @with_shared_parameters
    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, ids: Any = None) -> Self:
        """Train from nothing, and keep the rows in memory until ``save``.

        Parameters
        ----------
        $fit
        ids : array-like, optional
            The name of each row, for ``forget``. Several rows may share one.

        Returns
        -------
        self
            The fitted estimator.
        """
        table = training_table(X, y, sample_weight, ids)
        return self._fit(with_other_ids(table, X, table.cells.columns))

    @with_shared_parameters
    def forget(
        self,
        ids: Any = None,
        *,
        X: Any = None,
        y: Any = None,
        groups: Any = None,
        duplicates: bool = False,
        ignore_missing: bool = False,
        reason: str | None = None,
        dry_run: bool = False,
    ) -> Receipt:
        """Forget rows, and retrain the shards that had them.

        Parameters
        ----------
        ids : sequence, table or pathlib.Path, optional
            The ids of the rows to forget, or a file that lists them. A ``str`` is one id.
        X : data frame or array, optional
            In a model without ids, the rows to forget: each stored one with these cells and labels.
        y : array-like, optional
            The labels of ``X``.
        groups : sequence, optional
            Values of the ``shard_by`` column, all of whose rows are forgotten.
        duplicates : bool, default False
            Also forget the rows that have the same features. Without it, a warning names them.
        ignore_missing : bool, default False
            Pass over what was never trained on, which otherwise is an error.
        $change

        Returns
        -------
        Receipt
            What was changed, and which shards were retrained.
        """
        if ids is None and X is None and groups is None:
            raise SettingsError("Name the rows to forget: give ids, or X and y, or groups.")
        rows = None if X is None else with_labels(self._table(X), y)
        groups = [] if groups is None else [to_ids(groups)]
        request = erasing.Request(_lists(ids), rows, groups, duplicates)
        change = erasing.forget(self._opened(), request, Terms(dry_run, reason, ignore_missing))
        if left := change.duplicates:
            named = [id_ for id_ in left if id_ is not None]
            message = f"{len(left):,} of the remaining rows have the features of a forgotten one."
            message += f" Their ids: {named}." if named else " duplicates=True forgets them too."
            warnings.warn(message, stacklevel=2)
        return self._follow(change)

    @with_shared_parameters
    def add(
        self,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        *,
        ids: Any = None,
        check: tuple[Any, Any] | None = None,
        allow_forgotten: bool = False,
        ignore_missing: bool = False,
        reason: str | None = None,
        dry_run: bool = False,
    ) -> Receipt:
        """Learn from more rows, or correct the labels of stored ones.

        Parameters
        ----------
        X : data frame or array, optional
            New rows. One with the id and the features of a stored row replaces it.
        y : array-like, optional
            Their labels. Without ``X``, the new labels of the stored rows with these ``ids``. A
            missing one is passed over.
        sample_weight : array-like, optional
            How much each new row counts.
        ids : array-like, optional
            The name of each row.
        check : pair of rows and labels, optional
            If the new model is worse on these beyond noise, that is an error, and nothing changes.
        allow_forgotten : bool, default False
            Let rows come back that were forgotten earlier.
        ignore_missing : bool, default False
            Without ``X``, pass over the ids that were never trained on.
        $change

        Returns
        -------
        Receipt
            What was changed, and which shards were retrained.
        """
        terms = Terms(dry_run, reason, ignore_missing)
        if check is not None:
            held_out = with_labels(self._table(check[0]), check[1]).labelled()
            terms = terms._replace(check=partial(check_update, held_out))
        if X is not None:
            if ignore_missing:
                raise SettingsError("ignore_missing is for labels without X.")
            table = with_labels(self._table(X), y, sample_weight, ids)
            table = with_other_ids(table, X, self.model_.schema.dropped)
            return self._follow(updating.add(self._opened(), table, terms, allow_forgotten))
        if ids is None or sample_weight is not None:
            raise SettingsError("Give X and y to add rows, or only ids and y to correct labels.")
        ids = to_ids(ids)
        corrections = updating.Corrections(ids, to_labels([y] if np.isscalar(y) else y, len(ids)))
        return self._follow(updating.correct(self._opened(), corrections, terms))

    @with_shared_parameters
    def undo(self, *, reason: str | None = None, dry_run: bool = False) -> Receipt:
        """Take back the last ``add``. The rows that it replaced come back, unless forgotten.

        Parameters
        ----------
        $change

        Returns
        -------
        Receipt
            What was changed, and which shards were retrained.
        """
        return self._follow(updating.undo(self._opened(), Terms(dry_run, reason)))

    def log(self) -> pl.DataFrame:
        """The changes since training, oldest first.

        Returns
        -------
        polars.DataFrame
            A row for each, with its time, action, rows, reason, and the model's SHA-256.
        """
        return self._opened().log()

    def shard_of(self, ids: Any) -> np.ndarray:
        """Each id's home shard. Rows that share one are cheaper to forget together.

        Parameters
        ----------
        ids : array-like
            The names of rows.

        Returns
        -------
        ndarray
            The number of each one's shard, from 0.
        """
        return erasing.home_shards_of(self._opened(), to_ids(ids))

    def audit(self, absent: Any = None) -> Audit:
        """Train again from the stored rows and compare the bytes, and check the history.

        Parameters
        ----------
        absent : sequence, table or pathlib.Path, optional
            Ids or groups that must not be in the model.

        Returns
        -------
        Audit
            The findings. ``passed`` tells whether all holds.
        """
        return audit(self._opened(), _lists(absent))

    def save(self, folder: str | PathLike[str], replace: bool = False) -> None:
        """Write the model, its rows and its receipts.

        Each later change is committed to the folder that the model was first saved in, or loaded
        from. Any other gets a copy, which stays as it is.

        Parameters
        ----------
        folder : path
            Where to write it.
        replace : bool, default False
            Allow discarding a sharded model there that has been changed by ``forget`` or ``add``.
        """
        self._opened().save(self.model_, Path(folder), replace)

    def _opened(self) -> Store:
        check_is_fitted(self)
        assert self._store is not None
        self._store.jobs = self.n_jobs
        return self._store

    def _follow(self, change: Change) -> Receipt:
        for note in change.notes:
            warnings.warn(note, stacklevel=3)
        if change.model:
            self.adopt(change.model, self._store)
        return change.receipt


def _lists(ids: Any) -> list[pl.Series | IdList]:
    if ids is None:
        return []
    if isinstance(ids, PathLike):
        return list(read_id_lists([Path(ids)]))
    if len(getattr(ids, "shape", ())) != 2:
        return [to_ids(ids)]
    frame = as_frame(ids)
    return [frame_as_list(frame, frame.columns if has_names(ids) else [""] * frame.width)]


ESTIMATOR = ShardedClassifier
