"""Members whose class probabilities a combiner turns into one verdict."""

from typing import NamedTuple

import numpy as np
import polars as pl
from msgspec import Struct

from qtriage.models.calibration import Calibration
from qtriage.models.dqn import DQNScorer
from qtriage.models.foreign import ForeignScorer
from qtriage.models.scores import Scores, jointly
from qtriage.models.trees import TreeScorer

MemberScorer = DQNScorer | TreeScorer | ForeignScorer

FLOOR = 1e-6
"""Added before a logarithm. Smaller probabilities are noise, and some members give exact zeros."""


class Opinions(NamedTuple):
    probabilities: np.ndarray
    """(voters, rows, classes). A voter is a member, or one stage of a member's boosting."""
    unseen: np.ndarray
    review: pl.Series


def ask(scorer: MemberScorer, features: pl.DataFrame, stages: int) -> Opinions:
    if isinstance(scorer, TreeScorer):
        staged = scorer.score_stages(features, stages)
    elif isinstance(scorer, DQNScorer):
        staged = [scorer.score(features, exact=False)]  # A fusion is never exported.
    else:
        staged = [scorer.score(features)]
    stacked = np.stack([scores.probabilities for scores in staged])
    return Opinions(stacked, staged[-1].unseen, staged[-1].review)


class Member(Struct, frozen=True):
    name: str
    folds: list[MemberScorer]
    """One for each fold of the training rows. The member's opinion is their mean."""

    def ask(self, features: pl.DataFrame, stages: int) -> Opinions:
        return _joined([ask(fold, features, stages) for fold in self.folds], mean=True)


def _joined(parts: list[Opinions], mean: bool = False) -> Opinions:
    stacks, unseen, reviews = zip(*parts, strict=True)
    probabilities = np.mean(stacks, axis=0) if mean else np.concatenate(stacks)
    return Opinions(probabilities, *jointly(unseen, reviews))


class Ensemble(Struct, frozen=True):
    members: list[Member]
    stages: int
    log: bool

    def ask(self, features: pl.DataFrame) -> Opinions:
        return _joined([member.ask(features, self.stages) for member in self.members])

    def states(self, probabilities: np.ndarray) -> pl.DataFrame:
        """The voters' probabilities side by side: what the combining DQN sees."""
        stacked = np.concatenate(probabilities, axis=1)
        stacked = np.log(stacked + FLOOR) if self.log else stacked
        return pl.from_numpy(stacked.astype(np.float32), orient="row")


class Vote(Struct, frozen=True, tag="vote"):
    weights: np.ndarray
    """One for each voter."""
    calibration: Calibration
    rewards: np.ndarray

    def probabilities(self, opinions: np.ndarray) -> np.ndarray:
        return self.calibration.probabilities(log_mean(self.weights, opinions))


def log_mean(weights: np.ndarray, opinions: np.ndarray) -> np.ndarray:
    return np.asarray(np.log(np.einsum("v,vij->ij", weights, opinions) + FLOOR))


class Candidate(Struct, frozen=True):
    """How one way of deciding did on held-out training rows."""

    name: str
    macro_f1: float
    lost: list[str]
    """The classes that it never detects, though a member does."""


class FusionScorer(Struct, frozen=True, tag="fusion"):
    ensemble: Ensemble
    combiner: DQNScorer | Vote
    """A member that is kept alone is a vote with all the weight on it."""
    kept: str
    candidates: list[Candidate]

    def score(self, features: pl.DataFrame) -> Scores:
        opinions, unseen, review = self.ensemble.ask(features)
        if isinstance(self.combiner, DQNScorer):
            scores = self.combiner.score(self.ensemble.states(opinions))
            return scores._replace(unseen=unseen, review=review)
        probabilities = self.combiner.probabilities(opinions)
        return Scores(probabilities, probabilities @ self.combiner.rewards, unseen, review)
