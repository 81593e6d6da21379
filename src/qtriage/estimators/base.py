"""What every qtriage estimator does: hand any table to the pipeline, as scikit-learn expects."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from msgspec.structs import asdict
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from qtriage.cores import limited_to
from qtriage.data.columns import left_out_warning
from qtriage.decision.point import OperatingPoint
from qtriage.decision.scores import Scores
from qtriage.docstrings import with_shared_parameters
from qtriage.errors import DataError
from qtriage.estimators.inputs import has_names, sparse_width, to_cells, training_table
from qtriage.forgetting.folder import save_alone
from qtriage.forgetting.store import Store
from qtriage.models.explanation import decisions, effects
from qtriage.models.importance import column_spreads, sparse_spreads
from qtriage.models.model import Model
from qtriage.models.protocol import Learner
from qtriage.models.specification import Specification
from qtriage.pipeline.fitting import fit, group_column
from qtriage.pipeline.redeciding import Override
from qtriage.pipeline.scoring import Tally, features_of, parts, score
from qtriage.readers.names import match_names
from qtriage.readers.table import Kind, Table
from qtriage.schema.frames import index_names


@dataclass(repr=False, eq=False, kw_only=True)
class Classifier(ClassifierMixin, BaseEstimator, ABC):
    """Subclasses add their own settings as fields, and say which learner those describe."""

    kinds: Mapping[str, Kind] | None = None
    keep: Sequence[str] | None = None
    random_state: Any = 0
    benign: Any = None
    max_false_alarms: float | str | None = None
    costs: Mapping[Any, Mapping[Any, float]] | None = None
    abstain: bool = False
    n_jobs: int | None = None

    @abstractmethod
    def learner(self) -> Learner:
        """The learner that these settings describe.

        :meta private:
        """

    def operating_point(self) -> OperatingPoint:
        """The settings that turn probabilities into verdicts.

        :meta private:
        """
        return OperatingPoint.configure(
            self.benign, self.max_false_alarms, self.costs, self.abstain
        )

    def specification(self) -> Specification:
        """All that these settings say of training.

        :meta private:
        """
        return self._specification_of(self.learner())

    def _specification_of(self, learner: Learner) -> Specification:
        keep = [self.keep] if isinstance(self.keep, str) else self.keep
        kinds, keep = dict(self.kinds or {}), () if keep is None else tuple(keep)
        return Specification(learner, None, self.operating_point(), kinds, keep)

    @classmethod
    def parameters_for(cls, specification: Specification) -> dict[str, Any]:
        """The constructor's arguments that give this specification. Subclasses add their own.

        :meta private:
        """
        return asdict(specification.point) | {
            "kinds": specification.kinds or None,
            "keep": list(specification.keep) or None,
            "random_state": specification.learner.seed,
        }

    @with_shared_parameters
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from labelled rows.

        Named columns that would give the label away are left out with a warning, and
        ``dropped_columns_`` has the reasons. Rows of one class alone give a model of novelty.

        Parameters
        ----------
        $fit

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._fit(training_table(X, y, sample_weight))

    def _fit(self, table: Table) -> Self:
        specification = self.specification()
        with limited_to(self.n_jobs):
            model, store, _ = fit(specification, table)
        self.adopt(model, store)
        known = {*table.excluded, group_column(table, specification)}
        if warning := left_out_warning(model.schema.dropped, known):
            warnings.warn(warning, stacklevel=3)
        if table.guard:  # X had names, even if they are those that an array's columns would get.
            self.feature_names_in_ = np.array(self._columns, object)
        return self

    def adopt(self, model: Model, store: Store | None) -> Self:
        """Take `model` as the fitted state.

        :meta private:
        """
        self.model_, self._store = model, store
        self._columns = columns = list(model.origin.inputs or model.schema.columns)
        self.classes_ = np.array(model.classes)
        self.dropped_columns_ = model.schema.dropped
        self.n_features_in_ = sparse_width(columns) or len(columns)
        self.__dict__.pop("feature_names_in_", None)
        self.__dict__.pop("feature_importances_", None)
        if not sparse_width(columns) and columns != [f"x{at}" for at in range(len(columns))]:
            self.feature_names_in_ = np.array(columns, object)
        return self

    @cached_property
    def feature_importances_(self) -> np.ndarray:
        """How much each column of ``X`` moves the probabilities, as shares that add up to 1.

        It is worked out from the model alone, on first use. Rows are made up by drawing each
        column by itself from its values in training: deciles, categories, or calls by how common
        they are. One column then runs through its values while the others stay. Its importance is
        the root of the mean variance of the square roots of the probabilities, with all classes
        taken as equally common, so that a sign of a rare class counts. A model of one class is
        measured by its novelty, and a wide sparse matrix between 0 and each column's largest value.

        A column that was left out or never varied has 0, and all have if none moves the model.
        It tells what the model reacts to, and not what the labels depend on: noise that it has
        learnt by heart counts, columns that say the same share their importance, and made-up rows
        may be unlike any real one. For a measure on real rows, use ``explain`` or scikit-learn's
        ``permutation_importance``.
        """
        check_is_fitted(self)
        if width := sparse_width(self._columns):
            spreads = sparse_spreads(self.model_, width)
        else:
            found = column_spreads(self.model_)
            own = {
                column: found[name] for name, column in match_names(found, self._columns).items()
            }
            spreads = np.array([own.get(column, 0.0) for column in self._columns])
        return np.asarray(spreads / (spreads.sum() or 1))

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31))

    def _table(self, X: Any) -> Table:
        """X under the model's column names: matched by name where both have names."""
        check_is_fitted(self)
        if learnt := [name for name in index_names(X) if name in self._columns]:
            X = X.reset_index(learnt)
        schema = self.model_.schema
        has_lists = bool(schema.lists) or "calls" in schema.kinds.values()
        only_lists = has_lists and len(self._columns) == 1
        cells = to_cells(X, sparse_width(self._columns) is not None, only_lists)
        if has_names(X) and hasattr(self, "feature_names_in_"):
            # Made of records, a frame lacks the keys that those lack.
            has_some = bool(match_names(self._columns, cells.columns))
            return Table(cells, header=not (has_some and self.model_.origin.takes_absent_keys))
        if hasattr(X, "columns") and set(self._columns) <= set(cells.columns):
            return Table(cells)
        if (width := sparse_width(cells.columns) or cells.width) != self.n_features_in_:
            raise DataError(
                f"X has {width} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return Table(cells.rename(dict(zip(cells.columns, self._columns, strict=True))))

    def _scored(
        self, X: Any, wanted: Callable[[Scores], np.ndarray], **decision: Any
    ) -> np.ndarray:
        """A part at a time, so that only what is wanted of the scores is held for every row."""
        found, tally = [], Tally()
        whole, model = self._table(X), Override.configure(**decision).checked(self.model_)
        for table in parts(whole, model.rows_at_once):
            with limited_to(self.n_jobs):
                verdicts = score(model, table)
            tally.add(table, verdicts)
            found.append(wanted(verdicts.scores))
        for note in tally.notes_on_cells():
            warnings.warn(note, stacklevel=3)
        return np.concatenate(found)

    @with_shared_parameters
    def predict(self, X: Any, **decision: Any) -> np.ndarray:
        """The class of highest expected reward: it may be a rare one that is not likeliest.

        It warns of rows that need an analyst, for which ``review`` gives the reasons.

        Parameters
        ----------
        $X
        $decision

        Returns
        -------
        ndarray
            One of ``classes_`` for each row.
        """

        def decided(scores: Scores) -> np.ndarray:
            return np.column_stack([scores.values.argmax(axis=1), scores.review.is_not_null()])

        chosen, reviewed = self._scored(X, decided, **decision).T
        if doubtful := reviewed.sum():
            message = f"{doubtful:,} of the rows need review, and their class means little."
            warnings.warn(f"{message} review(X) gives the reasons.", stacklevel=2)
        return np.asarray(self.classes_[chosen])

    @with_shared_parameters
    def predict_proba(self, X: Any) -> np.ndarray:
        """Calibrated class probabilities, under the class mix of the training rows.

        Parameters
        ----------
        $X

        Returns
        -------
        ndarray
            A row for each row, and a column for each of ``classes_``.
        """
        return self._scored(X, lambda scores: scores.probabilities)

    @with_shared_parameters
    def q_values(self, X: Any, **decision: Any) -> np.ndarray:
        """The expected reward of each verdict.

        Parameters
        ----------
        $X
        $decision

        Returns
        -------
        ndarray
            A row for each row, and a column for each of ``classes_``.
        """
        return self._scored(X, lambda scores: scores.values, **decision)

    @with_shared_parameters
    def q_margins(self, X: Any) -> np.ndarray:
        """How far each row's best Q-value lies above its second best.

        Parameters
        ----------
        $X

        Returns
        -------
        ndarray
            A number from 0 up for each row. A small one is a close call.
        """
        ranked = np.sort(self.q_values(X), axis=1)
        return np.asarray(ranked[:, -1] - ranked[:, -2])

    @with_shared_parameters
    def decision_function(self, X: Any) -> np.ndarray:
        """Scores that always agree with ``predict``.

        Parameters
        ----------
        $X

        Returns
        -------
        ndarray
            The Q-values or, with two classes, the second's minus the first's: the Q-score.
        """
        values = self.q_values(X)
        return values[:, 1] - values[:, 0] if values.shape[1] == 2 else values

    @with_shared_parameters
    def review(self, X: Any) -> np.ndarray:
        """Which rows need an analyst rather than a verdict.

        Parameters
        ----------
        $X

        Returns
        -------
        ndarray
            For each row the reason, or None.
        """
        return self._scored(X, lambda scores: scores.review.to_numpy())

    @with_shared_parameters
    def novelty(self, X: Any) -> np.ndarray:
        """How unlike the training rows each row is.

        Parameters
        ----------
        $X

        Returns
        -------
        ndarray
            Each row's rank among held-out training rows, from 0 to 1. Of rows like those, about
            one in a hundred passes 0.99.
        """
        tables = parts(self._table(X), self.model_.rows_at_once)
        with limited_to(self.n_jobs):
            ranks = [score(self.model_, table, novelty=True).novelty for table in tables]
        return np.concatenate([np.asarray(part) for part in ranks])

    @with_shared_parameters
    def explain(self, X: Any) -> pl.DataFrame:
        """What drove each verdict: how far its log-odds fall when a cell or a call is taken away.

        A cell is taken away by putting typical training values in its place. Each row is scored
        once for each change, which is tens to hundreds of times the work of a verdict.

        Parameters
        ----------
        $X

        Returns
        -------
        polars.DataFrame
            A ``row``, counted from 0, a ``feature``, its ``value`` and its ``effect``, which is
            above 0 where it speaks for the verdict. Each row's strongest support comes first.
        """
        with limited_to(self.n_jobs):
            features = features_of(self.model_, self._table(X)).features
            return effects(self.model_, features, decisions(self.model_, features))

    def save(self, folder: str | PathLike[str], replace: bool = False) -> None:
        """Write ``folder/model.safetensors``, which ``qtriage.load`` and the command read.

        Parameters
        ----------
        folder : path
            Where to write it.
        replace : bool, default False
            Allow discarding a sharded model there that has been changed by ``forget`` or ``add``.
        """
        check_is_fitted(self)
        save_alone(self.model_, Path(folder), replace)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags
