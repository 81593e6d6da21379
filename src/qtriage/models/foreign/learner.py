"""Any scikit-learn classifier as a learner."""

from typing import Any

import joblib
import numpy as np
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.utils.validation import has_fit_parameter

from qtriage.data.examples import Examples
from qtriage.decision.fitting import Evidence
from qtriage.decision.reward import LIKELIEST_CLASS
from qtriage.encoders.table import TableEncoder
from qtriage.models.foreign.scorer import ForeignScorer, foreign_inputs
from qtriage.models.protocol import Fitted, Learner
from qtriage.progress import Progress


class ForeignLearner(Learner, frozen=True):
    estimator: Any = None

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"settings_hash": joblib.hash(self.estimator)}

    def fit(self, examples: Examples, progress: Progress | None = None) -> Fitted:
        examples = examples.take(np.argsort(examples.keys(self.seed)))
        encoder, rows = TableEncoder.fit(
            examples.features, examples.kinds, examples.labels, scaling="none"
        )
        estimator = self._seeded() if np.ptp(examples.labels) else DummyClassifier()
        notes, weighting = encoder.omissions(examples.kinds), {}
        if np.ptp(examples.weights) and has_fit_parameter(estimator, "sample_weight"):
            weighting = {"sample_weight": examples.weights}
        elif np.ptp(examples.weights):
            notes.append(f"{type(estimator).__name__} takes no weights, so its rows weighed alike.")
        estimator.fit(foreign_inputs(encoder, rows), examples.labels, **weighting)
        scorer = ForeignScorer(encoder, estimator, len(examples.classes))
        return Fitted(scorer, Evidence(LIKELIEST_CLASS), notes)

    def _seeded(self) -> Any:
        unseeded = [
            name
            for name, value in self.estimator.get_params().items()
            if name.split("__")[-1] == "random_state" and value is None
        ]
        return clone(self.estimator).set_params(**dict.fromkeys(unseeded, self.seed % 2**32))
