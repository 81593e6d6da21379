"""The fusion learner: fit the members, then the way to combine their probabilities."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np

from qtriage.data.examples import Examples, Label
from qtriage.data.sampling import budget_note, within_budget
from qtriage.decision.class_weights import decide
from qtriage.decision.fitting import Evidence
from qtriage.decision.reward import Reward
from qtriage.decision.scores import HeldOut
from qtriage.errors import SettingsError
from qtriage.models.cross_fit import CrossFitted, cross_fit
from qtriage.models.dqn.learner import DQNLearner
from qtriage.models.dqn.scorer import DQNScorer
from qtriage.models.fusion.comparing import COMBINER, VOTE, compare
from qtriage.models.fusion.members import described, named_members
from qtriage.models.fusion.scorer import Ensemble, FusionScorer, Member
from qtriage.models.fusion.settings import blaming, part, resolve
from qtriage.models.fusion.voting import fit_vote, voting_weights
from qtriage.models.protocol import Fitted, Learner
from qtriage.models.trees.learner import TreeLearner
from qtriage.progress import Progress
from qtriage.readers.table import Kind

_COMBINER = {
    "hidden": [64, 64],
    "bins": 0,
    "splits": 0,
    "scaling": "standard",
    "input_dropout": 0.0,
    "weight_decay": 0.05,
}
_COMBINER_FOLDS = 4


class FittedMembers(NamedTuple):
    ensemble: Ensemble
    examples: Examples
    """In the order of their keys."""
    crossed: dict[str, CrossFitted]

    @property
    def votes(self) -> np.ndarray:
        return np.concatenate([each.probabilities for each in self.crossed.values()])

    def states(self, fresh: Examples | None = None) -> Examples:
        """The combiner's examples: from the training rows, or from `fresh` ones."""
        votes = self.ensemble.votes(fresh.features).probabilities if fresh else self.votes
        states = self.ensemble.states(votes)
        kinds: dict[str, Kind] = dict.fromkeys(states.columns, "number")
        return replace(fresh or self.examples, features=states, kinds=kinds)


class FusionLearner(Learner, frozen=True):
    """Its ``members`` may hold learners as well as names and settings."""

    def check_settings(self) -> None:
        has_trees = any(isinstance(member, TreeLearner) for member in self.members().values())
        if self.given.get("stages", 1) > 1 and not has_trees:
            raise SettingsError("stages has no effect here: it needs a member that is trees.")
        self.combiner()

    def describe(self) -> dict[str, Any]:
        settings = super().describe()
        if "members" in settings:
            settings["members"] = [described(member) for member in self.given["members"]]
        return settings

    def check(self, kinds: Mapping[str, Kind], classes: list[Label]) -> None:
        for name, member in self.members().items():
            with blaming(name):
                member.check(kinds, classes)
        with blaming("combiner"):
            self.combiner().check({}, classes)

    def members(self) -> dict[str, Learner]:
        return named_members(resolve(self.given, self.preset).members, self.given)

    def combiner(self) -> DQNLearner:
        settings = ({} if self.preset else _COMBINER) | part(self.given, "combiner")
        if own := settings.keys() & {"preset", "seed"}:
            raise SettingsError(f"The combiner takes the fusion's {min(own)}.")
        with blaming("combiner"):
            return DQNLearner.configure("dqn", self.preset, self.seed, self.jobs, **settings)

    def fit_members(self, examples: Examples, progress: Progress | None = None) -> FittedMembers:
        settings, learners = resolve(self.given, self.preset, len(examples)), self.members()
        examples, _ = within_budget(examples, examples.keys(self.seed), settings.max_rows)
        results = cross_fit(
            list(learners.values()),
            examples,
            settings.folds,
            stages=settings.stages,
            seed=self.seed,
            jobs=self.jobs,
            progress=progress,
        )
        crossed = dict(zip(learners, results, strict=True))
        members = [Member(name, [fit.scorer for fit in crossed[name].fits]) for name in crossed]
        ensemble = Ensemble(members, settings.stages, settings.states == "log")
        return FittedMembers(ensemble, examples, crossed)

    def fit(self, examples: Examples, progress: Progress | None = None) -> Fitted:
        settings = resolve(self.given, self.preset, len(examples))
        members = self.fit_members(examples, progress)
        ensemble, rows, crossed = members
        notes = [f"{name}: {note}" for name in crossed for note in crossed[name].fits[0].notes]
        if len(rows) < len(examples):
            notes.append(budget_note(len(rows), len(examples)))
        if settings.combine == "dqn":
            combiner, evidence = self._fit_combiner(members)
            if settings.folds == 1:  # The members had trained on the combiner's held-out rows.
                evidence = evidence._replace(members_in_sample=True)
            return Fitted(FusionScorer(ensemble, combiner, COMBINER, []), evidence, notes)
        if settings.combine == "vote":
            vote = fit_vote(voting_weights(members.votes, rows), members.votes, rows)
            scorer = FusionScorer(ensemble, vote, VOTE, [])
            scores = vote.probabilities(members.votes)
        else:
            scorer, scores, why = self._best(members, settings.reward_exponent)
            notes.append(why)
        reward, held_out = Reward(exponent=settings.reward_exponent), HeldOut.of(rows, scores)
        evidence = Evidence(reward, held_out, None, True, members_in_sample=settings.folds == 1)
        return Fitted(scorer, evidence, notes)

    def _fit_combiner(self, members: FittedMembers) -> tuple[DQNScorer, Evidence]:
        (fitted,) = self._cross_fit_combiner(members, 1).fits
        return cast(DQNScorer, fitted.scorer), fitted.evidence

    def _cross_fit_combiner(self, members: FittedMembers, folds: int) -> CrossFitted:
        return cross_fit([self.combiner()], members.states(), folds, seed=0, jobs=self.jobs)[0]

    def _best(
        self, members: FittedMembers, exponent: float | None
    ) -> tuple[FusionScorer, np.ndarray, str]:
        """The candidate that is kept, its out-of-fold probabilities, and the reason."""
        (ensemble, examples, crossed), votes = members, members.votes
        last_voters = np.cumsum([len(each.probabilities) for each in crossed.values()]) - 1
        weights = {VOTE: voting_weights(votes, examples)}
        weights |= dict(zip(crossed, np.eye(len(votes))[last_voters], strict=True))
        fitted = {name: fit_vote(shares, votes, examples) for name, shares in weights.items()}
        learnt = self._cross_fit_combiner(members, _COMBINER_FOLDS)
        scores = {VOTE: fitted[VOTE].probabilities(votes), COMBINER: learnt.probabilities[0]}
        scores |= {name: fitted[name].probabilities(votes) for name in crossed}
        decisions = {
            name: decide(HeldOut.of(examples, probabilities), examples.counts, exponent)
            for name, probabilities in scores.items()
        }
        kept, candidates, why = compare(decisions, examples)
        combiner = self._fit_combiner(members)[0] if kept == COMBINER else fitted[kept]
        return FusionScorer(ensemble, combiner, kept, candidates), scores[kept], why


LEARNER = FusionLearner
