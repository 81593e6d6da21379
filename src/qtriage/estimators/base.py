"""What every qtriage estimator does: take any table, fit a learner, and score with its model."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from qtriage.decision.point import OperatingPoint
from qtriage.errors import DataError
from qtriage.estimators.inputs import (
    has_names,
    sparse_width,
    to_cells,
    to_labels,
    to_training_cells,
    to_weights,
)
from qtriage.evaluation.explanation import effects
from qtriage.learners.examples import Examples, Learner
from qtriage.learners.sharded import operating_at
from qtriage.learners.training import to_examples, train_model
from qtriage.models.model import Model
from qtriage.models.scores import Scores
from qtriage.readers.table import Kind
from qtriage.schema.columns import Schema
from qtriage.schema.conform import conform, conform_counting
from qtriage.schema.inference import infer_schema
from qtriage.store.folder import save_alone


class Classifier(ClassifierMixin, BaseEstimator, ABC):
    """Subclasses store their settings, and say which learner those describe."""

    kinds: Mapping[str, Kind] | None
    keep: Sequence[str] | None
    random_state: Any
    benign: Any
    max_false_alarms: float | str | None
    costs: Mapping[Any, Mapping[Any, float]] | None
    abstain: bool

    @abstractmethod
    def learner(self) -> Learner:
        """The learner that these settings describe."""

    @classmethod
    @abstractmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Self:
        """The unfitted estimator whose learner describes itself by `settings`."""

    def operating_point(self) -> OperatingPoint:
        """The settings that turn probabilities into verdicts."""
        return OperatingPoint.configure(
            self.benign, self.max_false_alarms, self.costs, self.abstain
        )

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from a NumPy, SciPy sparse, pandas or Polars table, or a list of call lists.

        Named columns that would give the label away are left out; see ``dropped_columns_``.
        """
        learner = operating_at(self.learner(), self.operating_point())
        features, labels, schema, columns = self._surveyed(X, y)
        weights = to_weights(sample_weight, len(labels))
        self._adopt(train_model(learner, features, labels, schema, weights=weights), columns)
        if has_names(X):  # Also where they are those that an array's columns would get.
            self.feature_names_in_ = np.array(columns, object)
        return self

    def examples(self, X: Any, y: Any) -> Examples:
        """X and y as `fit` would hand them to the learner."""
        return to_examples(*self._surveyed(X, y)[:3])

    def _surveyed(self, X: Any, y: Any) -> tuple[pl.DataFrame, pl.Series, Schema, list[str]]:
        """The conformed features, the labels, the schema and all of X's column names."""
        cells = to_training_cells(X)
        labels = to_labels(y, cells.height)
        if sparse_width(cells.columns):
            schema, features = Schema({cells.columns[0]: "sparse"}), cells
        else:
            schema, features, _ = infer_schema(
                cells, labels, kinds=self.kinds, keep=self.keep or (), guard=has_names(X)
            )
        return features, labels, schema, cells.columns

    def _adopt(self, model: Model, columns: list[str] | None = None) -> Self:
        """Take `model` as the fitted state. `columns` are those that `fit` was given."""
        columns = columns or list(model.schema.kinds)
        self.model_ = model
        self.classes_ = np.array(model.classes)
        self.dropped_columns_ = model.schema.dropped
        self.n_features_in_ = sparse_width(columns) or len(columns)
        self._columns = columns
        self.__dict__.pop("feature_names_in_", None)
        if not sparse_width(columns) and columns != [f"x{at}" for at in range(len(columns))]:
            self.feature_names_in_ = np.array(columns, object)
        return self

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31))

    def _cells(self, X: Any) -> pl.DataFrame:
        """X under the model's column names: matched by name where both have names."""
        check_is_fitted(self)
        only_calls = len(self._columns) == 1 and "calls" in self.model_.schema.kinds.values()
        cells = to_cells(X, sparse_width(self._columns) is not None, only_calls)
        if has_names(X) and hasattr(self, "feature_names_in_"):
            return cells
        if hasattr(X, "columns") and set(self._columns) <= set(cells.columns):
            return cells
        if (width := sparse_width(cells.columns) or cells.width) != self.n_features_in_:
            raise DataError(
                f"X has {width} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return cells.rename(dict(zip(cells.columns, self._columns, strict=True)))

    def _scores(self, X: Any) -> Scores:
        features, bad_cells = conform_counting(self._cells(X), self.model_.schema)
        if bad_cells:
            message = f"Text in numeric columns was scored as missing: {bad_cells}."
            warnings.warn(message, stacklevel=3)
        return self.model_.score_features(features)

    def predict(self, X: Any) -> np.ndarray:
        """The class of highest expected reward: it may be a rare one that is not likeliest."""
        scores = self._scores(X)
        if doubtful := scores.review.count():
            message = f"{doubtful:,} of the rows need review, and their class means little."
            warnings.warn(f"{message} review(X) gives the reasons.", stacklevel=2)
        return np.asarray(self.classes_[scores.values.argmax(axis=1)])

    def predict_proba(self, X: Any) -> np.ndarray:
        """Calibrated class probabilities, under the class mix of the training rows."""
        return self._scores(X).probabilities

    def q_values(self, X: Any) -> np.ndarray:
        """The expected reward of each verdict, one column for each of ``classes_``."""
        return self._scores(X).values

    def q_margins(self, X: Any) -> np.ndarray:
        """How far each row's best Q-value lies above its second best."""
        ranked = np.sort(self.q_values(X), axis=1)
        return np.asarray(ranked[:, -1] - ranked[:, -2])

    def decision_function(self, X: Any) -> np.ndarray:
        """The Q-values or, with two classes, the second's minus the first's: the Q-score."""
        values = self.q_values(X)
        return values[:, 1] - values[:, 0] if values.shape[1] == 2 else values

    def review(self, X: Any) -> np.ndarray:
        """For each row, why it needs an analyst rather than a verdict, or None."""
        return self._scores(X).review.to_numpy()

    def explain(self, X: Any) -> pl.DataFrame:
        """What drove each verdict: a `row`, a `feature`, its `value`, and its `effect`.

        The effect is in log-odds, and above 0 where the cell or call speaks for the verdict.
        """
        features = conform(self._cells(X), self.model_.schema)
        verdicts = self.model_.score_features(features).values.argmax(axis=1)
        return effects(self.model_, features, verdicts)

    def save(self, folder: str | PathLike[str], replace: bool = False) -> None:
        """Write ``folder/model.safetensors``, which `qtriage.load` and the command read.

        `replace` allows discarding a sharded model that has been changed by forget or add.
        """
        check_is_fitted(self)
        save_alone(self.model_, Path(folder), replace)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags
