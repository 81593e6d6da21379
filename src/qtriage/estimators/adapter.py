"""Any scikit-learn classifier as a learner."""

from collections.abc import Mapping
from typing import Any

import joblib
import numpy as np
from msgspec import Struct
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.utils.validation import has_fit_parameter

from qtriage.encoders.table import TableEncoder
from qtriage.errors import SettingsError
from qtriage.estimators.base import Classifier
from qtriage.learners.examples import Examples, Fitted, Learner, Progress
from qtriage.learners.trees import TreeLearner, TreeSettings
from qtriage.models.foreign import ForeignScorer, foreign_inputs
from qtriage.models.model import Label
from qtriage.readers.table import Kind

_XGBOOST_ASIDES = {
    *("n_jobs", "random_state", "verbosity", "eval_metric", "importance_type"),
    *("enable_categorical", "validate_parameters"),
}
"""XGBoost's settings that change no tree here."""


def to_learner(estimator: Any, seed: int = 0) -> Learner:
    """Ours and XGBoost's give models that can be saved. `seed` serves one that has none."""
    if isinstance(estimator, Classifier):
        return estimator.learner()
    if not hasattr(estimator, "__sklearn_tags__") or isinstance(estimator, type):
        raise SettingsError(f"{estimator!r} is not an instance of a scikit-learn classifier.")
    if not is_classifier(estimator):
        raise SettingsError(f"{type(estimator).__name__} is not a classifier.")
    if (
        f"{type(estimator).__module__}.{type(estimator).__name__}"
        == "xgboost.sklearn.XGBClassifier"
    ):
        return _from_xgboost(estimator, seed)
    return ForeignLearner(clone(estimator), seed)


def _from_xgboost(estimator: Any, seed: int) -> TreeLearner:
    # Fitting sets the objective, which here follows from the classes in any case.
    usual = {"objective": ("binary:logistic", "multi:softprob"), "booster": ("gbtree",)}
    given = {
        name: value
        for name, value in estimator.get_params().items()
        if value is not None and value is not np.nan and value not in usual.get(name, ())
        if name not in _XGBOOST_ASIDES
    }
    if unusable := given.keys() - set(TreeSettings.__struct_fields__):
        raise SettingsError(
            f"qtriage encodes XGBoost's inputs and runs its rounds, so {min(unusable)} cannot be "
            "set. docs/fusion.md lists the settings that can."
        )
    own = estimator.random_state
    return TreeLearner.configure("xgboost", own if isinstance(own, int) else seed, **given)


class ForeignLearner(Struct, frozen=True):
    estimator: Any
    seed: int = 0

    def describe(self) -> dict[str, Any]:
        name, digest = type(self.estimator).__name__, joblib.hash(self.estimator)
        return {"model": name, "seed": self.seed, "settings_hash": digest}

    def check(self, kinds: Mapping[str, Kind], classes: list[Label]) -> None:
        """The classifier gets plain numbers, whatever the columns."""

    def fit(self, examples: Examples, progress: Progress | None = None) -> Fitted:
        examples = examples.take(np.argsort(examples.keys(self.seed)))
        encoder, rows = TableEncoder.fit(
            examples.features, examples.kinds, examples.labels, scaling="none"
        )
        estimator = self._seeded() if np.ptp(examples.labels) else DummyClassifier()
        notes, weighting = encoder.omissions(examples.kinds), {}
        if np.ptp(examples.weights) and has_fit_parameter(estimator, "sample_weight"):
            weighting = {"sample_weight": examples.weights}
        elif np.ptp(examples.weights):
            notes.append(f"{type(estimator).__name__} takes no weights, so its rows weighed alike.")
        estimator.fit(foreign_inputs(encoder, rows), examples.labels, **weighting)
        return Fitted(ForeignScorer(encoder, estimator, len(examples.classes)), notes)

    def _seeded(self) -> Any:
        unseeded = [
            name
            for name, value in self.estimator.get_params().items()
            if name.split("__")[-1] == "random_state" and value is None
        ]
        return clone(self.estimator).set_params(**dict.fromkeys(unseeded, self.seed % 2**32))
