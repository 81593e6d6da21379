"""A saved model as a fitted estimator."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from qtriage.estimators.base import Classifier
from qtriage.estimators.dqn import DQNClassifier
from qtriage.estimators.fusion import FusionClassifier
from qtriage.estimators.sharded import ShardedClassifier
from qtriage.learners.operating import POINT
from qtriage.models.file import read_model

_ESTIMATORS: dict[str, type[Classifier]] = {
    "dqn": DQNClassifier,
    "fusion": FusionClassifier,
    "sharded": ShardedClassifier,
}


def estimator_for(settings: Mapping[str, Any]) -> Classifier:
    """The unfitted estimator that a model's settings describe."""
    estimator = _ESTIMATORS[settings["model"]].from_settings(settings)
    estimator.set_params(**settings.get(POINT, {}))
    return estimator


def load(path: str | PathLike[str]) -> Classifier:
    """Open a model folder, or its ``model.safetensors``. Nothing in it is run or unpickled."""
    model = read_model(path)
    estimator = estimator_for(model.settings)._adopt(model)
    return estimator._bind(Path(path)) if isinstance(estimator, ShardedClassifier) else estimator
