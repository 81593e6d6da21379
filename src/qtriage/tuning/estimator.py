"""`qtriage.tune`: the search, for an estimator and a table in memory."""

from collections.abc import Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace
from sklearn.base import clone

from qtriage.display import Block, Displayed
from qtriage.docstrings import with_shared_parameters
from qtriage.errors import SettingsError
from qtriage.estimators.base import Classifier
from qtriage.estimators.inputs import training_table
from qtriage.models.sharded.estimator import ShardedClassifier
from qtriage.tuning.search import SearchLimits, Tuning, search
from qtriage.tuning.spaces import Space
from qtriage.tuning.summary import search_blocks


class _Pair(NamedTuple):
    estimator: Classifier
    search: Tuning


class Tuned(Displayed, _Pair):
    """What ``tune`` found. It unpacks as ``estimator, search``.

    If any setting has changed, its ``tables`` has ``"changes"``.

    Attributes
    ----------
    estimator : estimator
        A copy with the best settings, not yet fitted.
    search : Tuning
        The best trial's ``changes`` to the settings, its ``macro_f1`` and the ``untuned_macro_f1``
        on the ``validation_rows``, the numbers of ``trials`` and of those ``pruned``, and the
        ``seconds`` and ``cpu_seconds`` that they took.
    """

    __slots__ = ()

    def blocks(self) -> Iterator[Block]:
        return search_blocks(self.search)


@with_shared_parameters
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

    The untuned settings are scored first, and stay if no trial beats them. The best of many trials
    is flattered by luck, so judge the result on other data.

    Parameters
    ----------
    estimator : estimator
        A qtriage estimator, which is not changed. A named space leaves its given settings alone.
    $X
    y : array-like
        The class of each row.
    space : str or mapping, default "default"
        ``"default"``, ``"fusion-paper"`` for that paper's Table 1, or a mapping from settings to
        lists of choices or Optuna's ranges. A fusion's parts have dotted names, such as
        ``"trees.max_depth"``. Under that paper's preset, ``"default"`` is its Table 1 too.
    trials : int, optional
        The trials in all, pruned ones included. Without this or ``seconds``, 50.
    seconds : float, optional
        The time in all. A trial that is running at the end is dropped.
    folder : path, optional
        Where the trials and the result are kept, for ``qtriage train --settings``. A search resumes
        there, and both budgets count its earlier runs.
    n_jobs : int, optional
        How many trials run side by side: by default one for each core. With one job and a budget of
        trials, the seed fixes the result.

    Returns
    -------
    Tuned
        A pair: an unfitted copy of the estimator with the best settings, and the search's figures.

    Examples
    --------
    >>> import polars as pl
    >>> import qtriage
    >>> flows = pl.DataFrame({"duration": [at / 100 + 30 * (at % 2) for at in range(100)]})
    >>> labels = ["scan", "benign"] * 50
    >>> space = {"learning_rate": [0.01, 0.03]}
    >>> start = qtriage.DQNClassifier()
    >>> tuned = qtriage.tune(start, flows, labels, space=space, trials=2, n_jobs=1)
    >>> tuned.search.macro_f1, tuned.estimator.fit(flows, labels).score(flows, labels)
    (1.0, 1.0)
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
