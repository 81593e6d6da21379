"""The scikit-learn front of the fusion learner."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, cast

import numpy as np
from sklearn.utils.validation import check_is_fitted

from qtriage.errors import SettingsError
from qtriage.estimators.adapter import to_learner
from qtriage.estimators.base import Classifier
from qtriage.models.fusion.learner import FusionLearner
from qtriage.models.fusion.scorer import Candidate, FusionScorer
from qtriage.models.fusion.settings import NAMES, PARTS, part
from qtriage.models.specification import Specification
from qtriage.pipeline.scoring import features_of


@dataclass(repr=False, eq=False)
class FusionClassifier(Classifier):
    """The default model: boosted trees and a Q-network, whose probabilities are combined.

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
    folds : int, optional
        Fit each member once for each fold. By default it is fitted once, with a tenth held out.
    trees, dqn, combiner : mapping, optional
        Settings for the members of each kind, and for the combining DQN.
    n_jobs : int, optional
        Members that train side by side; by default one for each core. It changes no result.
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

    members: Sequence[Any] | None = None
    _: KW_ONLY
    preset: str | None = None
    combine: str | None = None
    folds: int | None = None
    holdout: float | None = None
    cascade: bool | None = None
    states: str | None = None
    stages: int | None = None
    reward_exponent: float | None = None
    max_rows: int | None = None
    trees: Mapping[str, Any] | None = None
    dqn: Mapping[str, Any] | None = None
    combiner: Mapping[str, Any] | None = None
    n_jobs: int | None = None

    def learner(self) -> FusionLearner:
        settings = {name: getattr(self, name) for name in NAMES}
        if isinstance(self.members, list | tuple):
            settings["members"] = [_member(member) for member in self.members]
        for name in PARTS:
            given = getattr(self, name) or {}
            if not isinstance(given, Mapping):
                raise SettingsError(f"{name} is a mapping of settings, not {type(given).__name__}.")
            settings |= {f"{name}.{setting}": value for setting, value in given.items()}
        return FusionLearner.configure("fusion", self.preset, self._seed(), self.n_jobs, **settings)

    @classmethod
    def parameters_for(cls, specification: Specification) -> dict[str, Any]:
        learner = specification.learner
        own: dict[str, Any] = {name: learner.given.get(name) for name in NAMES}
        own |= {name: part(learner.given, name) or None for name in PARTS}
        return super().parameters_for(specification) | own | {"preset": learner.preset}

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
        features = features_of(self.model_, self._table(X)).features
        members = self._fusion().ensemble.members
        return {member.name: member.votes(features, 1).probabilities[0] for member in members}

    def _fusion(self) -> FusionScorer:
        check_is_fitted(self, "model_")
        return cast(FusionScorer, self.model_.scorer)


def _member(member: Any) -> Any:
    if isinstance(member, str | Mapping):
        return member
    if isinstance(member, Classifier) and member.operating_point():
        raise SettingsError("A member gives only probabilities: set the fusion's operating point.")
    return to_learner(member)


ESTIMATOR = FusionClassifier
