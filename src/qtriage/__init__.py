"""Threat classifiers that catch the rare classes, train in seconds, and can forget a sample.

The public names load on first use: JAX and scikit-learn take a second each to import, and scoring
a file needs neither.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from qtriage.errors import QtriageError

if TYPE_CHECKING:
    from qtriage.estimators.dqn import DQNClassifier
    from qtriage.estimators.fusion import FusionClassifier
    from qtriage.estimators.loading import load
    from qtriage.estimators.sharded import ShardedClassifier
    from qtriage.workflows.dataset import read
    from qtriage.workflows.tuning.estimator import tune

__version__ = "0.1.0"
__all__ = [
    "DQNClassifier",
    "FusionClassifier",
    "QtriageError",
    "ShardedClassifier",
    "load",
    "read",
    "tune",
]

_HOMES = {
    "DQNClassifier": "qtriage.estimators.dqn",
    "FusionClassifier": "qtriage.estimators.fusion",
    "ShardedClassifier": "qtriage.estimators.sharded",
    "load": "qtriage.estimators.loading",
    "read": "qtriage.workflows.dataset",
    "tune": "qtriage.workflows.tuning.estimator",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'qtriage' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return list(__all__)
