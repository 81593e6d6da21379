"""`qtriage.tune`: the search, for an estimator and a table in memory."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace
from sklearn.base import clone

from qtriage.errors import SettingsError
from qtriage.estimators.base import Classifier
from qtriage.estimators.inputs import training_table
from qtriage.models.sharded.estimator import ShardedClassifier
from qtriage.tuning.search import SearchLimits, Tuning, search
from qtriage.tuning.spaces import Space


class Tuned(NamedTuple):
    estimator: Classifier
    """A copy with the best settings, not yet fitted."""
    search: Tuning


def tune(
    estimator: Classifier,
    X: Any,
    y: Any,
    *,
    space: str | Space = "default",
    trials: int | None = None,
    seconds: float | None = None,
    folder: str | PathLike[str] | None = None,
    n_jobs: int | None = None,
) -> Tuned:
    """Search for the settings with the best macro-F1 on a fifth of these training rows.

    `space` is ``"default"``, ``"fusion-paper"``, or a mapping from settings to lists of choices
    or Optuna's ranges. With a `folder`, the search resumes there, and ``qtriage train --settings``
    takes its result. docs/tuning.md has the rest.
    """
    if not isinstance(estimator, Classifier):
        raise SettingsError(f"tune takes a qtriage estimator, not {type(estimator).__name__}.")
    # A seed that is drawn afresh for each trial would make their scores incomparable.
    start = clone(estimator).set_params(random_state=estimator.learner().seed)
    specification = start.specification()
    specification = replace(specification, learner=replace(specification.learner, jobs=n_jobs))
    place = None if folder is None else Path(folder)
    result = search(
        specification, training_table(X, y), space, SearchLimits(trials, seconds), place
    )
    return Tuned(_changed(start, result.changes), result)


def _changed(estimator: Classifier, changes: Mapping[str, Any]) -> Classifier:
    changed: Classifier = clone(estimator)
    inner: Any = changed
    if isinstance(changed, ShardedClassifier):  # It is set by its shards.
        inner = changed.estimator = changed.shard_estimator(changed.random_state)
    for name, value in changes.items():
        owner, _, setting = name.partition(".")
        own = {**(getattr(inner, owner) or {}), setting: value} if setting else value
        inner.set_params(**{owner: own})
    return changed
