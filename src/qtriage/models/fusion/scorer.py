"""Members whose class probabilities a combiner turns into one score."""

from typing import NamedTuple

import numpy as np
import polars as pl
from msgspec import Struct

from qtriage.decision.scores import Scores, jointly
from qtriage.models.calibration import LEAST_PROBABILITY, Calibration
from qtriage.models.cascade import Cascade, with_vote
from qtriage.models.dqn.scorer import DQNScorer
from qtriage.models.protocol import Scorer
from qtriage.models.trees.scorer import TreeScorer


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
        probabilities = np.array([[scores.probabilities for scores in staged] for staged in folds])
        return Votes(
            probabilities.sum(axis=0) / len(folds), *jointly([staged[-1] for staged in folds])
        )


class Ensemble(Struct, frozen=True):
    members: list[Member]
    stages: int
    log: bool

    def votes(self, features: pl.DataFrame) -> Votes:
        votes = [member.votes(features, self.stages) for member in self.members]
        return Votes(np.concatenate([each.probabilities for each in votes]), *jointly(votes))

    def voters(self, member: Member) -> int:
        return self.stages if isinstance(member.folds[0], TreeScorer) else 1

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
    cascade: Cascade | None = None

    def score(self, features: pl.DataFrame) -> Scores:
        if isinstance(self.combiner, DQNScorer):
            votes, unseen, review = self.ensemble.votes(features)
            scores = self.combiner.score(self.ensemble.states(votes))
            return scores._replace(unseen=unseen, review=review)
        vote, cascade = self.combiner, self.cascade
        if cascade is None:
            return self._vote(vote, features, {})

        def voted(own: Scores, rows: pl.DataFrame) -> Scores:
            known = Votes(own.probabilities[None], own.unseen, own.review)
            scores = self._vote(vote, rows, {cascade.first: known})
            return scores._replace(unseen=own.unseen, review=own.review)

        first = self.ensemble.members[cascade.first].folds[0].score(features)
        return with_vote(first, cascade.say(first.probabilities), features, voted)

    def weighted_members(self, vote: WeightedVote) -> dict[int, np.ndarray]:
        """The weights of each member's voters, leaving out the members that have none."""
        ends = np.cumsum([self.ensemble.voters(member) for member in self.ensemble.members])
        return {at: own for at, own in enumerate(np.split(vote.weights, ends[:-1])) if own.any()}

    def _vote(self, vote: WeightedVote, features: pl.DataFrame, known: dict[int, Votes]) -> Scores:
        weights, members = self.weighted_members(vote), self.ensemble.members
        votes = [
            known.get(at) or members[at].votes(features, self.ensemble.stages) for at in weights
        ]
        stacked = np.concatenate([each.probabilities for each in votes])
        logits = log_mean(np.concatenate(list(weights.values())), stacked)
        probabilities = vote.calibration.probabilities(logits)
        return Scores(probabilities, probabilities, *jointly(votes))

    def leaves(self) -> list[Scorer]:
        folds = (fold for member in self.ensemble.members for fold in member.folds)
        return [leaf for fold in folds for leaf in fold.leaves()]


SCORER = FusionScorer
