"""What a practitioner would try first."""

from dataclasses import replace

import numpy as np
import polars as pl

from qtriage.baselines.base import Baseline, Seed
from qtriage.baselines.weighting import Weighting, class_weights
from qtriage.learners.examples import Examples
from qtriage.learners.trees import TreeLearner


class WeightedXGBoostClassifier(Baseline):
    """XGBoost at its default settings, on the n-gram counts that qtriage's default model reads."""

    def __init__(self, *, weighting: Weighting = "balanced", random_state: Seed = 0) -> None:
        self.weighting = weighting
        self.random_state = random_state

    def _learn(self, examples: Examples) -> None:
        weights = class_weights(examples.counts(), self.weighting)[examples.labels]
        learner = TreeLearner.configure("xgboost", self.random_state)
        self.scorer_ = learner.fit(replace(examples, weights=weights)).scorer

    def _probabilities(self, features: pl.DataFrame) -> np.ndarray:
        return self.scorer_.score(features).probabilities
