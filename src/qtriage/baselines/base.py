"""What the baselines share: one column of calls in, class probabilities out."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Annotated, Any, Self, get_type_hints

import msgspec
import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from qtriage.cores import count_jobs
from qtriage.data.examples import Examples
from qtriage.docstrings import with_shared_parameters
from qtriage.errors import DataError, SettingsError
from qtriage.estimators.inputs import to_cells, to_labels
from qtriage.models.settings import plain
from qtriage.schema.columns import Schema
from qtriage.schema.conform import conform
from qtriage.wording import listed

Seed = Annotated[int, msgspec.Meta(ge=0)]

_SCHEMA = Schema({"calls": "calls"})


class Baseline(ClassifierMixin, BaseEstimator, ABC):
    """X is a list of call lists, or a table whose one column holds them as lists or as text."""

    n_jobs: int | None

    @abstractmethod
    def _learn(self, examples: Examples) -> None: ...

    @abstractmethod
    def _probabilities(self, features: pl.DataFrame) -> np.ndarray: ...

    def _threads(self) -> Any:
        return threadpool_limits(None if self.n_jobs is None else count_jobs(self.n_jobs))

    def check(self) -> None:
        """Refuse a setting that does not fit its annotation.

        :meta private:
        """
        types = get_type_hints(type(self), include_extras=True)
        for name, value in self.get_params().items():
            try:
                msgspec.convert(
                    str(value) if isinstance(value, Path) else plain(value), types[name]
                )
            except msgspec.ValidationError as error:
                raise SettingsError(f"The setting {name} is not valid: {error}.") from None

    @with_shared_parameters
    def fit(self, X: Any, y: Any) -> Self:
        """Learn from labelled traces.

        Parameters
        ----------
        $traces
        y : array-like
            The class of each trace.

        Returns
        -------
        self
            The fitted estimator.
        """
        self.check()
        features = _calls(X)
        if not features.to_series().list.len().sum():
            raise DataError("No row of X has any calls.")
        examples = Examples.of(features, _SCHEMA.kinds, to_labels(y, features.height))
        with self._threads():
            self._learn(examples)
        self.classes_ = np.array(examples.classes)
        return self

    @with_shared_parameters
    def predict_proba(self, X: Any) -> np.ndarray:
        """Class probabilities. They are not calibrated, and lean towards the rare classes.

        Parameters
        ----------
        $traces

        Returns
        -------
        ndarray
            A row for each row, and a column for each of ``classes_``.
        """
        check_is_fitted(self, "classes_")
        features = _calls(X)
        if not features.height:
            return np.zeros((0, len(self.classes_)))
        with self._threads():
            return self._probabilities(features)

    @with_shared_parameters
    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class.

        Parameters
        ----------
        $traces

        Returns
        -------
        ndarray
            One of ``classes_`` for each trace.
        """
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])


def _calls(X: Any) -> pl.DataFrame:
    cells = to_cells(X)
    if cells.width != 1 or (cells.height and cells.dtypes[0].is_numeric()):
        raise DataError(f"A baseline reads one column of calls, but X has {listed(cells.columns)}.")
    return conform(cells.to_series().to_frame("calls"), _SCHEMA)
