import numpy as np
from msgspec import Struct

from centroids.scorer import CentroidScorer
from qtriage.decision.fitting import Evidence
from qtriage.decision.reward import LIKELIEST_CLASS
from qtriage.encoders.table import TableEncoder
from qtriage.models.protocol import Fitted, Learner
from qtriage.models.settings import checked


class Settings(Struct):
    shrinkage: float = 0.0


class CentroidLearner(Learner, frozen=True):
    def check_settings(self):
        checked(self.given, Settings)

    def fit(self, examples, progress=None):
        examples = examples.take(np.argsort(examples.keys(self.seed)))
        encoder, rows = TableEncoder.fit(examples.features, examples.kinds, examples.labels)
        members = np.eye(len(examples.classes))[examples.labels] * examples.weights[:, None]
        sums = members.T @ encoder.inputs(rows, np.arange(len(examples)))
        sizes = examples.counts + checked(self.given, Settings).shrinkage + 1e-9
        return Fitted(CentroidScorer(encoder, sums / sizes[:, None]), Evidence(LIKELIEST_CLASS), [])


LEARNER = CentroidLearner
