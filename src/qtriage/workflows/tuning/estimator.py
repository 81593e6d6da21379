"""`qtriage.tune`: the search, for an estimator and a table in memory."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from sklearn.base import clone

from qtriage.errors import SettingsError
from qtriage.estimators.base import Classifier
from qtriage.workflows.tuning.search import Budget, Tuning, search
from qtriage.workflows.tuning.spaces import Space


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
    start = clone(estimator).set_params(random_state=estimator.learner().describe()["seed"])
    result = search(
        lambda changes: _changed(start, changes).learner(),
        getattr(start, "estimator", start).learner().describe(),
        start.examples(X, y),
        space,
        Budget(trials, seconds),
        folder=None if folder is None else Path(folder),
        jobs=n_jobs,
    )
    return Tuned(_changed(start, result.changes), result)


def _changed(estimator: Classifier, changes: Mapping[str, Any]) -> Classifier:
    changed: Classifier = clone(estimator)
    inner: Any = getattr(changed, "estimator", changed)  # A sharded model is set by its shards.
    for name, value in changes.items():
        owner, _, setting = name.partition(".")
        if owner not in inner.get_params():
            raise SettingsError(f"{type(inner).__name__} has no setting {owner!r}.")
        own = {**(getattr(inner, owner) or {}), setting: value} if setting else value
        inner.set_params(**{owner: own})
    return changed
