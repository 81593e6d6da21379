"""What a practitioner would try first."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from qtriage.baselines.base import Baseline, Seed
from qtriage.baselines.weighting import Weighting, class_weights
from qtriage.data.examples import Examples
from qtriage.docstrings import with_shared_parameters
from qtriage.models.trees.learner import TreeLearner


@with_shared_parameters
@dataclass(repr=False, eq=False, kw_only=True)
class WeightedXGBoostClassifier(Baseline):
    """XGBoost at its default settings, on the n-gram counts that qtriage's default model reads.

    Parameters
    ----------
    $baseline

    Attributes
    ----------
    classes_ : ndarray
        The sorted labels.

    Examples
    --------
    >>> traces = [["NtOpenFile", "NtWriteFile"], ["socket", "connect", "send"]] * 20
    >>> model = WeightedXGBoostClassifier().fit(traces, ["Dropper", "Backdoor"] * 20)
    >>> model.predict_proba([["socket", "send"]]).shape
    (1, 2)
    """

    weighting: Weighting = "balanced"
    n_jobs: int | None = None
    random_state: Seed = 0

    def _learn(self, examples: Examples) -> None:
        weights = class_weights(examples.counts, self.weighting)[examples.labels]
        learner = TreeLearner.configure("xgboost", seed=self.random_state)
        self.scorer_ = learner.fit(replace(examples, weights=weights)).scorer

    def _probabilities(self, features: pl.DataFrame) -> np.ndarray:
        return self.scorer_.score(features).probabilities
