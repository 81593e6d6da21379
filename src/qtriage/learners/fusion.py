"""The fusion learner: fit the members, then the way to combine their opinions."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple, cast

import msgspec
import numpy as np

from qtriage.errors import SettingsError
from qtriage.learners.checking import checked_seed
from qtriage.learners.comparing import COMBINER, VOTE, compare
from qtriage.learners.dqn import DQNLearner
from qtriage.learners.dqn_settings import plain
from qtriage.learners.examples import Examples, Fitted, Learner, Progress
from qtriage.learners.folds import CrossFitted, cross_fit
from qtriage.learners.fusion_settings import FusionSettings, blaming, part, resolve
from qtriage.learners.leaning import decide
from qtriage.learners.members import described, named_members
from qtriage.learners.sampling import budget_note, within_budget
from qtriage.learners.trees import TreeLearner
from qtriage.learners.voting import fit_vote, voting_weights
from qtriage.models.dqn import DQNScorer
from qtriage.models.fusion import Ensemble, FusionScorer, Member
from qtriage.models.model import Label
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


class Consulted(NamedTuple):
    """Fitted members, and what they think of the rows that they were fitted on."""

    ensemble: Ensemble
    examples: Examples
    """In the order of their keys."""
    fits: dict[str, CrossFitted]

    @property
    def opinions(self) -> np.ndarray:
        return np.concatenate([fit.opinions for fit in self.fits.values()])

    def states(self, fresh: Examples | None = None) -> Examples:
        """The combiner's examples: from the training rows, or from `fresh` ones."""
        opinions = self.ensemble.ask(fresh.features).probabilities if fresh else self.opinions
        states = self.ensemble.states(opinions)
        kinds: dict[str, Kind] = dict.fromkeys(states.columns, "number")
        return replace(fresh or self.examples, features=states, kinds=kinds)


class FusionLearner(msgspec.Struct, frozen=True):
    given: dict[str, Any]
    """Its ``members`` may hold learners as well as names and settings."""
    preset: str | None = None
    seed: int = 0
    jobs: int | None = None

    @classmethod
    def configure(
        cls, preset: str | None = None, seed: int = 0, jobs: int | None = None, **settings: Any
    ) -> "FusionLearner":
        """Check the settings, of which None means the default. Raises SettingsError."""
        given = plain({name: value for name, value in settings.items() if value is not None})
        learner = cls(given, preset, checked_seed(seed), jobs)
        trees = [isinstance(member, TreeLearner) for member in learner.members().values()]
        if given.get("stages", 1) > 1 and not any(trees):
            raise SettingsError("stages has no effect here: it needs a member that is trees.")
        learner.combiner()
        return learner

    def describe(self) -> dict[str, Any]:
        settings = {"model": "fusion", "preset": self.preset, "seed": self.seed, **self.given}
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
            return DQNLearner.configure(self.preset, self.seed, **settings)

    def consult(self, examples: Examples, progress: Progress | None = None) -> Consulted:
        """Fit the members alone."""
        settings, members = resolve(self.given, self.preset, len(examples)), self.members()
        keys = examples.keys(self.seed)
        examples, _ = within_budget(replace(examples, ids=None), keys, settings.max_rows)
        fits = cross_fit(
            list(members.values()),
            examples,
            settings.folds,
            stages=settings.stages,
            seed=self.seed,
            jobs=self.jobs,
            progress=progress,
        )
        named = dict(zip(members, fits, strict=True))
        fitted = [Member(name, fit.scorers) for name, fit in named.items()]
        return Consulted(
            Ensemble(fitted, settings.stages, settings.states == "log"), examples, named
        )

    def fit(self, examples: Examples, progress: Progress | None = None) -> Fitted:
        settings = resolve(self.given, self.preset, len(examples))
        consulted = self.consult(examples, progress)
        notes = [f"{name}: {note}" for name, fit in consulted.fits.items() for note in fit.notes]
        rows = consulted.examples
        if len(rows) < len(examples):
            notes.append(budget_note(len(rows), len(examples)))
        if settings.combine == "dqn":
            scorer = FusionScorer(consulted.ensemble, self._learn(consulted.states()), COMBINER, [])
        elif settings.combine == "vote":
            opinions = consulted.opinions
            vote, decision = fit_vote(
                voting_weights(opinions, rows), opinions, rows, settings.reward_exponent
            )
            scorer = FusionScorer(consulted.ensemble, vote, VOTE, [])
            notes.append(decision.note)
        else:
            scorer, reasons = self._best(consulted, settings)
            notes += reasons
        return Fitted(scorer, list(filter(None, notes)))

    def _learn(self, states: Examples) -> DQNScorer:
        return cast(DQNScorer, self._cross_fit(states, 1).scorers[0])

    def _cross_fit(self, states: Examples, folds: int) -> CrossFitted:
        return cross_fit([self.combiner()], states, folds, jobs=self.jobs)[0]

    def _best(
        self, consulted: Consulted, settings: FusionSettings
    ) -> tuple[FusionScorer, list[str]]:
        opinions, examples, states = consulted.opinions, consulted.examples, consulted.states()
        last_voters = np.cumsum([len(fit.opinions) for fit in consulted.fits.values()]) - 1
        weights = {VOTE: voting_weights(opinions, examples)}
        weights |= dict(zip(consulted.fits, np.eye(len(opinions))[last_voters], strict=True))
        votes = {
            name: fit_vote(shares, opinions, examples, settings.reward_exponent)
            for name, shares in weights.items()
        }
        held_out = self._cross_fit(states, _COMBINER_FOLDS).opinions[0]
        learnt = decide(examples.scored(held_out), examples.counts(), settings.reward_exponent)
        decisions = {VOTE: votes[VOTE][1], COMBINER: learnt}
        decisions |= {name: votes[name][1] for name in votes}
        kept, candidates, why = compare(decisions, examples)
        reasons = [decisions[kept].note, why]
        if kept != COMBINER:
            return FusionScorer(consulted.ensemble, votes[kept][0], kept, candidates), reasons
        combiner = msgspec.structs.replace(self._learn(states), rewards=learnt.rewards)
        return FusionScorer(consulted.ensemble, combiner, kept, candidates), reasons
