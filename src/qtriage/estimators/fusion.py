"""The scikit-learn front of the fusion learner."""

from collections.abc import Mapping, Sequence
from typing import Any, Self, cast

import numpy as np
from sklearn.utils.validation import check_is_fitted

from qtriage.errors import SettingsError
from qtriage.estimators.adapter import ForeignLearner, to_learner
from qtriage.estimators.base import Classifier
from qtriage.estimators.dqn import DQNClassifier
from qtriage.learners.fusion import FusionLearner
from qtriage.learners.fusion_settings import NAMES, PARTS, part
from qtriage.models.fusion import Candidate, FusionScorer
from qtriage.readers.table import Kind
from qtriage.schema.conform import conform


class FusionClassifier(Classifier):
    """Boosted trees and Q-networks, whose class probabilities a vote or a DQN combines.

    Every setting left at None takes the preset's value, or a default that follows the data.
    docs/fusion.md describes them all.

    Parameters
    ----------
    members : sequence, optional
        ``"trees"``, ``"dqn"``, ``"xgboost"`` or any scikit-learn classifiers. Those three,
        `DQNClassifier` and XGBoost's `XGBClassifier` can be saved.
    preset : {"fusion-paper"}, optional
    combine : {"best", "vote", "dqn"}, optional
        ``"best"`` compares the other two with each member alone, on held-out training rows.
    trees, dqn, combiner : mapping, optional
        Settings for the members of each kind, and for the combining DQN.
    n_jobs : int, optional
        Processes that train side by side; by default one for each core. It changes no result.
    kinds, keep, random_state, benign, max_false_alarms, costs, abstain
        As for `DQNClassifier`.

    Examples
    --------
    >>> import polars as pl
    >>> flows = pl.DataFrame({"bytes": [40, 900, 52, 7000] * 25, "proto": ["tcp"] * 100})
    >>> model = FusionClassifier().fit(flows, ["scan", "benign"] * 50)
    >>> model.kept_, model.predict(flows.head(2)).tolist()
    ('weighted vote', ['scan', 'benign'])
    """

    def __init__(
        self,
        members: Sequence[Any] | None = None,
        *,
        preset: str | None = None,
        combine: str | None = None,
        folds: int | None = None,
        states: str | None = None,
        stages: int | None = None,
        reward_exponent: float | None = None,
        max_rows: int | None = None,
        trees: Mapping[str, Any] | None = None,
        dqn: Mapping[str, Any] | None = None,
        combiner: Mapping[str, Any] | None = None,
        kinds: Mapping[str, Kind] | None = None,
        keep: Sequence[str] | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        benign: Any = None,
        max_false_alarms: float | str | None = None,
        costs: Mapping[Any, Mapping[Any, float]] | None = None,
        abstain: bool = False,
    ) -> None:
        self.members = members
        self.preset = preset
        self.combine = combine
        self.folds = folds
        self.states = states
        self.stages = stages
        self.reward_exponent = reward_exponent
        self.max_rows = max_rows
        self.trees = trees
        self.dqn = dqn
        self.combiner = combiner
        self.kinds = kinds
        self.keep = keep
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.benign = benign
        self.max_false_alarms = max_false_alarms
        self.costs = costs
        self.abstain = abstain

    def learner(self) -> FusionLearner:
        settings = {name: getattr(self, name) for name in NAMES}
        if isinstance(self.members, list | tuple):
            settings["members"] = [_member(member) for member in self.members]
        for name in PARTS:
            given = getattr(self, name) or {}
            if not isinstance(given, Mapping):
                raise SettingsError(f"{name} is a mapping of settings, not {type(given).__name__}.")
            settings |= {f"{name}.{setting}": value for setting, value in given.items()}
        return FusionLearner.configure(self.preset, self._seed(), self.n_jobs, **settings)

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Self:
        given: dict[str, Any] = {name: settings.get(name) for name in NAMES}
        given |= {name: part(settings, name) or None for name in PARTS}
        return cls(preset=settings["preset"], random_state=settings["seed"], **given)

    @property
    def kept_(self) -> str:
        """What decides: "weighted vote", "DQN combiner" or a member's name."""
        return self._fusion().kept

    @property
    def candidates_(self) -> list[Candidate]:
        """How each of those did on held-out training rows, if they were compared."""
        return self._fusion().candidates

    def member_probabilities(self, X: Any) -> dict[str, np.ndarray]:
        """Each member's own class probabilities, by its name."""
        features = conform(self._cells(X), self.model_.schema)
        members = self._fusion().ensemble.members
        return {member.name: member.ask(features, 1).probabilities[0] for member in members}

    def _fusion(self) -> FusionScorer:
        check_is_fitted(self, "model_")
        return cast(FusionScorer, self.model_.scorer)


def _member(member: Any) -> Any:
    if isinstance(member, str | Mapping):
        return member
    if isinstance(member, Classifier) and member.operating_point():
        raise SettingsError("A member gives only probabilities: set the fusion's operating point.")
    # An ensemble inside a fusion is fitted as another library's classifier would be.
    if isinstance(member, Classifier) and not isinstance(member, DQNClassifier):
        return ForeignLearner(member)
    return to_learner(member)
