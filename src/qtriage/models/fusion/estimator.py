"""The scikit-learn front of the fusion learner."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, cast

import numpy as np
from sklearn.utils.validation import check_is_fitted

from qtriage.docstrings import with_shared_parameters
from qtriage.errors import SettingsError
from qtriage.estimators.adapter import to_learner
from qtriage.estimators.base import Classifier
from qtriage.models.fusion.learner import FusionLearner
from qtriage.models.fusion.scorer import Candidate, FusionScorer
from qtriage.models.fusion.settings import NAMES, PARTS, part
from qtriage.models.specification import Specification
from qtriage.pipeline.scoring import features_of


@with_shared_parameters
@dataclass(repr=False, eq=False)
class FusionClassifier(Classifier):
    """The default model: boosted trees and a Q-network, whose probabilities are combined.

    A setting left at None takes the preset's value, or else the default given here. One that has no
    effect beside the others is an error. The command takes each as ``--set NAME=VALUE``, and those
    of a part as ``--set trees.max_depth=4``.

    Parameters
    ----------
    members : sequence, default ("trees", "dqn")
        The models to combine. ``"trees"`` is XGBoost under qtriage's defaults, ``"xgboost"`` under
        its own, and ``"dqn"`` the default network. ``{"model": "trees", "max_depth": 3}`` gives one
        its own settings. Any scikit-learn classifier works too, but of those only ``DQNClassifier``
        and ``XGBClassifier`` can be saved.
    preset : {"fusion-paper"}, optional
        The published method: one XGBoost, its in-sample probabilities, and a plain DQN on a reward
        of 1 or 0. It is there for comparison, and can give up rare classes.
    combine : {"best", "vote", "dqn"}, default "best"
        A weighted vote, or a small Q-network on the members' probabilities. ``"best"`` compares
        those two and each member alone, on held-out training rows.
    folds : int, optional
        Fit each member once for each fold, in place of a holdout. That takes several times as long,
        to train and to predict. 1 fits each once, and gives the combiner in-sample probabilities.
    holdout : float, default 0.1
        The share of each class that is held out, up to 20,000 rows in all.
    cascade : bool, default True
        Let the network score every row, and the trees only those on which it is unsure.
        With ``folds``, every member scores every row.
    states : {"log", "probabilities"}, default "log"
        Whether the combining network sees the logarithms of the probabilities, or those themselves.
    stages : int, default 1
        Trees vote after each of this many equal shares of their rounds.
    $reward_exponent
    max_rows : int, default 1000000
        Past this, the largest classes are sampled down, and weighted by their true counts.
    trees : mapping, optional
        Settings for the members that are trees, such as ``{"max_depth": 4}``.
        ``qtriage.models.trees.settings.TreeSettings`` describes them.
    dqn : mapping, optional
        Settings of ``DQNClassifier``, for the members that are networks.
    combiner : mapping, optional
        Settings of ``DQNClassifier``, for the combining network, which by default has two hidden
        layers of 64. With ``combine="dqn"`` they include its reward and costs.
    $point
    $estimator

    Attributes
    ----------
    $attributes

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
        """What decides: ``"weighted vote"``, ``"DQN combiner"`` or a member's name."""
        return self._fusion().kept

    @property
    def candidates_(self) -> list[Candidate]:
        """How each way of deciding did on held-out training rows, if they were compared.

        Each has its ``name``, its ``macro_f1``, and as ``lost`` the classes that it never detects.
        """
        return self._fusion().candidates

    @with_shared_parameters
    def member_probabilities(self, X: Any) -> dict[str, np.ndarray]:
        """Each member's own class probabilities, before they are combined.

        Parameters
        ----------
        $X

        Returns
        -------
        dict of ndarray
            By the member's name, a row for each row and a column for each of ``classes_``.
        """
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
