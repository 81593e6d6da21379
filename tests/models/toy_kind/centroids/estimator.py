from dataclasses import dataclass

from centroids.learner import CentroidLearner
from qtriage.estimators.base import Classifier


@dataclass(repr=False, eq=False, kw_only=True)
class CentroidClassifier(Classifier):
    shrinkage: float | None = None

    def learner(self):
        return CentroidLearner.configure("centroids", seed=self._seed(), shrinkage=self.shrinkage)

    @classmethod
    def parameters_for(cls, specification):
        return super().parameters_for(specification) | specification.learner.given


ESTIMATOR = CentroidClassifier
