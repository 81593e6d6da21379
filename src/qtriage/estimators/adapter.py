"""Between scikit-learn classifiers, ours or another library's, and learners and saved models."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

from qtriage.errors import SettingsError
from qtriage.estimators.base import Classifier
from qtriage.forgetting.store import Store
from qtriage.models.file import read_model
from qtriage.models.foreign.learner import ForeignLearner
from qtriage.models.protocol import Learner
from qtriage.models.registry import find
from qtriage.models.specification import Specification
from qtriage.models.trees.learner import TreeLearner
from qtriage.models.trees.settings import TreeSettings

_XGBOOST_ASIDES = {
    *("n_jobs", "random_state", "verbosity", "eval_metric", "importance_type"),
    *("enable_categorical", "validate_parameters"),
}
"""XGBoost's settings that change no tree here."""


def to_learner(estimator: Any, seed: int = 0) -> Learner:
    """Ours and XGBoost's give models that can be saved. `seed` serves one that has none."""
    if isinstance(estimator, Classifier) and not estimator.specification().sharding:
        return estimator.learner()
    if not hasattr(estimator, "__sklearn_tags__") or isinstance(estimator, type):
        raise SettingsError(f"{estimator!r} is not an instance of a scikit-learn classifier.")
    if not is_classifier(estimator):
        raise SettingsError(f"{type(estimator).__name__} is not a classifier.")
    kind = type(estimator)
    if (kind.__module__, kind.__name__) == ("xgboost.sklearn", "XGBClassifier"):
        return _from_xgboost(estimator, seed)
    return ForeignLearner(kind.__name__, {}, seed=seed, estimator=clone(estimator))


def to_estimator(specification: Specification) -> Any:
    """The unfitted estimator that has this specification."""
    learner = specification.learner
    if learner.model == "xgboost" and not specification.sharding:
        from xgboost import XGBClassifier

        return XGBClassifier(random_state=learner.seed, **learner.given)
    kind = find("sharded" if specification.sharding else learner.model, "estimator")
    return kind(**kind.parameters_for(specification))


def load(path: str | PathLike[str]) -> Classifier:
    """Open a saved model. Nothing in it is run or unpickled.

    Parameters
    ----------
    path : path
        A folder that ``save`` or ``qtriage train`` wrote, or its ``model.safetensors``.

    Returns
    -------
    estimator
        The fitted ``FusionClassifier``, ``DQNClassifier`` or ``ShardedClassifier``.

    Examples
    --------
    >>> import polars as pl
    >>> import qtriage
    >>> flows = pl.DataFrame({"duration": [at / 100 + 30 * (at % 2) for at in range(100)]})
    >>> labels = ["scan", "benign"] * 50
    >>> model = qtriage.DQNClassifier().fit(flows, labels)
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     model.save(folder)
    ...     qtriage.load(folder).predict(flows.head(2)).tolist()
    ['scan', 'benign']
    """
    model = read_model(path)
    specification = Specification.described_by(model.settings)
    estimator: Classifier = to_estimator(specification)
    return estimator.adopt(model, Store.at(Path(path)) if specification.sharding else None)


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
            "set. qtriage.models.trees.settings.TreeSettings has those that can."
        )
    own = estimator.random_state
    return TreeLearner.configure("xgboost", seed=own if isinstance(own, int) else seed, **given)
