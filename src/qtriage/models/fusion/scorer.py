"""Members whose class probabilities a combiner turns into one score."""

from typing import NamedTuple

import numpy as np
import polars as pl
from msgspec import Struct

from qtriage.decision.scores import Scores, jointly
from qtriage.models.calibration import LEAST_PROBABILITY, Calibration
from qtriage.models.dqn.scorer import DQNScorer
from qtriage.models.protocol import Scorer


class Votes(NamedTuple):
    probabilities: np.ndarray
    """(voters, rows, classes). A voter is a member, or one stage of a member's boosting."""
    unseen: np.ndarray
    review: pl.Series


class Member(Struct, frozen=True):
    name: str
    folds: list[Scorer]
    """One for each fold of the training rows. The member's probabilities are their mean."""

    def votes(self, features: pl.DataFrame, stages: int) -> Votes:
        folds = [fold.score_stages(features, stages) for fold in self.folds]
        probabilities = [[scores.probabilities for scores in staged] for staged in folds]
        return Votes(np.mean(probabilities, axis=0), *jointly([staged[-1] for staged in folds]))


class Ensemble(Struct, frozen=True):
    members: list[Member]
    stages: int
    log: bool

    def votes(self, features: pl.DataFrame) -> Votes:
        votes = [member.votes(features, self.stages) for member in self.members]
        return Votes(np.concatenate([each.probabilities for each in votes]), *jointly(votes))

    def states(self, probabilities: np.ndarray) -> pl.DataFrame:
        """The voters' probabilities side by side: what the combining DQN sees."""
        stacked = np.concatenate(probabilities, axis=1)
        stacked = np.log(stacked + LEAST_PROBABILITY) if self.log else stacked
        return pl.from_numpy(stacked.astype(np.float32), orient="row")


class WeightedVote(Struct, frozen=True, tag="vote"):
    weights: np.ndarray
    """One for each voter."""
    calibration: Calibration

    def probabilities(self, votes: np.ndarray) -> np.ndarray:
        return self.calibration.probabilities(log_mean(self.weights, votes))


def log_mean(weights: np.ndarray, votes: np.ndarray) -> np.ndarray:
    return np.asarray(np.log(np.einsum("v,vij->ij", weights, votes) + LEAST_PROBABILITY))


class Candidate(Struct, frozen=True):
    """How one way of combining did on held-out training rows."""

    name: str
    macro_f1: float
    lost: list[str]
    """The classes that it never detects, though a member does."""


class FusionScorer(Struct, Scorer, frozen=True, tag="fusion"):
    ensemble: Ensemble
    combiner: DQNScorer | WeightedVote
    """A member that is kept alone is a vote with all the weight on it."""
    kept: str
    candidates: list[Candidate]

    def score(self, features: pl.DataFrame) -> Scores:
        votes, unseen, review = self.ensemble.votes(features)
        if isinstance(self.combiner, DQNScorer):
            scores = self.combiner.score(self.ensemble.states(votes))
            return scores._replace(unseen=unseen, review=review)
        probabilities = self.combiner.probabilities(votes)
        return Scores(probabilities, probabilities, unseen, review)

    def leaves(self) -> list[Scorer]:
        folds = (fold for member in self.ensemble.members for fold in member.folds)
        return [leaf for fold in folds for leaf in fold.leaves()]


SCORER = FusionScorer
