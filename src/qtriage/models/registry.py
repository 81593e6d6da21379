"""The kinds of model, by name. A kind's modules are imported only when they are needed.

Its folder has `scorer.py` with SCORER, `learner.py` with LEARNER and, if users train it by itself,
`estimator.py` with ESTIMATOR. So scoring a file loads neither JAX nor scikit-learn.
"""

from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from typing import Any, Literal

from qtriage.errors import SettingsError
from qtriage.models.protocol import Learner

Part = Literal["scorer", "learner", "estimator"]

KINDS = {
    "dqn": "qtriage.models.dqn",
    "fusion": "qtriage.models.fusion",
    "one-class": "qtriage.models.one_class",
    "sharded": "qtriage.models.sharded",
    "trees": "qtriage.models.trees",
    "xgboost": "qtriage.models.trees",
}


def find(name: str, part: Part) -> Any:
    """One of a kind's classes."""
    return getattr(import_module(f"{KINDS[name]}.{part}"), part.upper())


def kinds_with(*parts: Part) -> list[str]:
    return [name for name in KINDS if all(find_spec(f"{KINDS[name]}.{part}") for part in parts)]


def learner_for(settings: Mapping[str, Any], jobs: int | None = None) -> Learner:
    """The learner that describes itself by `settings`. Raises SettingsError."""
    if settings.get("model") not in (names := kinds_with("learner")):
        raise SettingsError(f"A model is {' or '.join(names)}, not {settings.get('model')!r}.")
    learner: Learner = find(settings["model"], "learner").configure(jobs=jobs, **settings)
    return learner
