"""Threat classifiers that catch the rare classes, train in seconds, and can forget a sample.

The public names load on first use: JAX and scikit-learn take a second each to import, and scoring
a file needs neither.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from qtriage.errors import QtriageError

if TYPE_CHECKING:
    from qtriage.analyst.doubts import check_labels
    from qtriage.analyst.drifting import drift
    from qtriage.analyst.evaluating import evaluate
    from qtriage.analyst.neighbours import similar
    from qtriage.analyst.queue import queue
    from qtriage.analyst.suggestions import suggest
    from qtriage.analyst.validating import validate
    from qtriage.data.dataset import read
    from qtriage.estimators.adapter import load
    from qtriage.models.dqn.estimator import DQNClassifier
    from qtriage.models.fusion.estimator import FusionClassifier
    from qtriage.models.sharded.estimator import ShardedClassifier
    from qtriage.tuning.estimator import tune

__version__ = "0.2.0"
_HOMES = {
    "DQNClassifier": "qtriage.models.dqn.estimator",
    "FusionClassifier": "qtriage.models.fusion.estimator",
    "ShardedClassifier": "qtriage.models.sharded.estimator",
    "check_labels": "qtriage.analyst.doubts",
    "drift": "qtriage.analyst.drifting",
    "evaluate": "qtriage.analyst.evaluating",
    "load": "qtriage.estimators.adapter",
    "queue": "qtriage.analyst.queue",
    "read": "qtriage.data.dataset",
    "similar": "qtriage.analyst.neighbours",
    "suggest": "qtriage.analyst.suggestions",
    "tune": "qtriage.tuning.estimator",
    "validate": "qtriage.analyst.validating",
}
__all__ = ["DQNClassifier", "FusionClassifier", "QtriageError", "ShardedClassifier"]
__all__ += ["check_labels", "drift", "evaluate", "load", "queue", "read", "similar", "suggest"]
__all__ += ["tune", "validate"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'qtriage' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return list(__all__)
