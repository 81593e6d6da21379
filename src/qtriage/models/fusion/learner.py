"""The fusion learner: fit the members, then the way to combine their probabilities."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple, cast

import msgspec
import numpy as np

from qtriage.data.examples import Examples, Label
from qtriage.data.sampling import budget_note, held_out, within_budget
from qtriage.decision.fitting import Evidence
from qtriage.decision.reward import Reward
from qtriage.decision.scores import HeldOut
from qtriage.errors import SettingsError
from qtriage.models.cascade import Cascade
from qtriage.models.cross_fit import cross_fit, fit_side_by_side
from qtriage.models.dqn.learner import DQNLearner
from qtriage.models.dqn.scorer import DQNScorer
from qtriage.models.fusion.comparing import COMBINER, VOTE, Entry, compare, errs_in_a_pattern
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
    "l1_decay": 0.0,
}
_COMBINER_FOLDS = 4


class FittedMembers(NamedTuple):
    ensemble: Ensemble
    scored: Examples
    """The rows that have held-out probabilities, in the order of their keys."""
    votes: np.ndarray
    """(voters, scored rows, classes)."""
    counts: np.ndarray
    """Of all the rows."""
    keys: np.ndarray
    """Of the scored rows."""
    notes: list[str]

    def states(self, fresh: Examples | None = None) -> Examples:
        """The combiner's examples: from the held-out rows, or from `fresh` ones."""
        votes = self.ensemble.votes(fresh.features).probabilities if fresh else self.votes
        states = self.ensemble.states(votes)
        kinds: dict[str, Kind] = dict.fromkeys(states.columns, "number")
        return replace(fresh or self.scored, features=states, kinds=kinds)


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
        settings = resolve(self.given, self.preset)
        return named_members(settings.members, self.given, settings.folds is not None)

    def combiner(self) -> DQNLearner:
        settings = ({} if self.preset else _COMBINER) | part(self.given, "combiner")
        if own := settings.keys() & {"preset", "seed"}:
            raise SettingsError(f"The combiner takes the fusion's {min(own)}.")
        with blaming("combiner"):
            return DQNLearner.configure("dqn", self.preset, self.seed, self.jobs, **settings)

    def fit_members(self, examples: Examples, progress: Progress | None = None) -> FittedMembers:
        settings, named = resolve(self.given, self.preset), self.members()
        rows, keys = within_budget(examples, self.seed, settings.max_rows)
        learners = list(named.values())
        options: dict[str, Any] = {
            "stages": settings.stages,
            "jobs": self.jobs,
            "progress": progress,
        }
        if settings.folds:
            scored = rows
            results = cross_fit(learners, rows, settings.folds, seed=self.seed, **options)
        else:
            held = held_out(rows.labels, settings.holdout)
            scored, keys = rows.take(np.flatnonzero(held)), keys[held]
            learners = [learner.reseeded(self.seed, at) for at, learner in enumerate(learners)]
            results = fit_side_by_side(learners, rows, held, **options)
        crossed = dict(zip(named, results, strict=True))
        members = [Member(name, [fit.scorer for fit in crossed[name].fits]) for name in crossed]
        notes = [f"{name}: {note}" for name in crossed for note in crossed[name].fits[0].notes]
        if len(rows) < len(examples):
            notes.append(budget_note(len(rows), len(examples)))
        return FittedMembers(
            ensemble=Ensemble(members, settings.stages, settings.states == "log"),
            scored=scored,
            votes=np.concatenate([result.probabilities for result in results]),
            counts=rows.counts,
            keys=keys,
            notes=notes,
        )

    def fit(self, examples: Examples, progress: Progress | None = None) -> Fitted:
        settings, members = resolve(self.given, self.preset), self.fit_members(examples, progress)
        ensemble, scored, votes, counts, keys, notes = members
        if settings.combine == "dqn":
            combiner, evidence = self._fit_combiner(members)
            scorer = FusionScorer(ensemble, combiner, COMBINER, [])
            return Fitted(
                scorer, evidence._replace(in_sample=settings.folds == 1, held_keys=None), notes
            )

        vote = fit_vote(voting_weights(votes, scored, counts), votes, scored, counts)
        cascade = _cascade(members) if settings.cascade and not settings.folds else None
        scorer, probabilities = (
            FusionScorer(ensemble, vote, VOTE, [], cascade),
            vote.probabilities(votes),
        )
        if cascade:
            first = votes[_last_voters(ensemble)[cascade.first]]
            probabilities = cascade.blend(first, probabilities)
        if settings.combine == "best" and len(scored):
            scorer, probabilities, why = self._best(members, scorer, probabilities)
            notes.append(why)
        evidence = Evidence(
            reward=Reward(exponent=settings.reward_exponent),
            held_out=HeldOut.of(scored, probabilities) if len(scored) else None,
            of_every_row=settings.folds is not None,
            in_sample=settings.folds == 1,
            held_keys=keys,
        )
        return Fitted(scorer, evidence, notes)

    def _fit_combiner(self, members: FittedMembers) -> tuple[DQNScorer, Evidence]:
        if not len(members.scored):
            raise SettingsError("No row is held out for the combiner to learn from. Give folds.")
        (fitted,) = cross_fit([self.combiner()], members.states(), 1, seed=0, jobs=self.jobs)[
            0
        ].fits
        return cast(DQNScorer, fitted.scorer), fitted.evidence

    def _best(
        self, members: FittedMembers, voting: FusionScorer, voted: np.ndarray
    ) -> tuple[FusionScorer, np.ndarray, str]:
        """The candidate that is kept, its held-out probabilities, and the reason."""
        ensemble, scored, votes, counts, *_ = members
        settings = resolve(self.given, self.preset)

        def entry(probabilities: np.ndarray) -> Entry:
            reward, scores = (
                Reward(exponent=settings.reward_exponent),
                HeldOut.of(scored, probabilities),
            )
            weights = reward.fit(scores, counts, scored.classes).diagonal()
            return Entry(probabilities, (probabilities * weights).argmax(axis=1))

        entries = {VOTE: entry(voted)}
        if settings.folds or errs_in_a_pattern(votes, entries[VOTE].verdicts, scored):
            states = members.states()
            (learnt,) = cross_fit(
                [self.combiner()], states, _COMBINER_FOLDS, seed=0, jobs=self.jobs
            )
            entries[COMBINER] = entry(learnt.probabilities[0])
        alone = {
            member.name: fit_vote(np.eye(len(votes))[last], votes, scored, counts)
            for member, last in zip(ensemble.members, _last_voters(ensemble), strict=True)
        }
        entries |= {name: entry(vote.probabilities(votes)) for name, vote in alone.items()}
        kept, candidates, why = compare(entries, scored)
        if kept == VOTE:
            return msgspec.structs.replace(voting, candidates=candidates), voted, why
        combiner = self._fit_combiner(members)[0] if kept == COMBINER else alone[kept]
        return FusionScorer(ensemble, combiner, kept, candidates), entries[kept].probabilities, why


def _last_voters(ensemble: Ensemble) -> np.ndarray:
    return np.asarray(np.cumsum([ensemble.voters(member) for member in ensemble.members]) - 1)


def _cascade(members: FittedMembers) -> Cascade | None:
    """A network goes first, if there is one beside other members: it scores far more quickly."""
    scorers = [member.folds[0] for member in members.ensemble.members]
    networks = [at for at, scorer in enumerate(scorers) if isinstance(scorer, DQNScorer)]
    if not networks or len(scorers) == 1:
        return None
    return Cascade.of(networks[0], members.counts)


LEARNER = FusionLearner
