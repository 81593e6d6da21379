"""The scikit-learn front of the DQN learner."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from qtriage.decision.point import OperatingPoint
from qtriage.estimators.base import Classifier
from qtriage.models.dqn.learner import DQNLearner
from qtriage.models.dqn.settings import NAMES
from qtriage.models.specification import Specification


@dataclass(repr=False, eq=False, kw_only=True)
class DQNClassifier(Classifier):
    """A deep Q-network whose actions are the classes, with rewards that favour the rare ones.

    Every setting left at None takes the preset's value, or a default that follows the data. One
    that has no effect beside the others is an error. docs/learner.md describes them all.

    Parameters
    ----------
    preset : str, optional
        A paper's settings, such as ``"sinner"``.
    kinds : mapping, optional
        ``"number"``, ``"category"`` or ``"calls"`` for columns whose values would mislead.
    keep : sequence of str, optional
        Columns to learn from even if they look like leaks.
    random_state : int, RandomState or None, default 0
        Fixes every result. The order of the rows changes none.
    benign, max_false_alarms : optional
        A class, and the share of its rows that may get another verdict: 0.001 or ``"0.1%"``.
    costs : mapping, optional
        ``costs[true][predicted]``. Like the two above, it changes verdicts and no probability,
        unless ``reward="costs"`` makes it the reward of training.
    abstain : bool, default False
        Whether `review` names the rows that are unsure, or unlike any training data.

    Attributes
    ----------
    classes_ : ndarray
        The sorted labels.
    dropped_columns_ : dict
        The reason for each column that was not learnt from.
    model_ : qtriage.models.model.Model
        The fitted state, as it is saved.

    Examples
    --------
    >>> import polars as pl
    >>> flows = pl.DataFrame({"bytes": [40, 900, 52, 7000] * 25, "proto": ["tcp"] * 100})
    >>> model = DQNClassifier().fit(flows, ["scan", "benign"] * 50)
    >>> model.predict(pl.DataFrame({"bytes": [44, 2500], "proto": ["tcp", "tcp"]})).tolist()
    ['scan', 'benign']
    """

    preset: str | None = None
    feedback: str | None = None
    loss: str | None = None
    steps: int | None = None
    batch_size: int | None = None
    balance: float | None = None
    label_smoothing: float | None = None
    hidden: Sequence[int] | None = None
    dueling: bool | None = None
    conv_filters: int | None = None
    conv_kernel: int | None = None
    conv_stride: int | None = None
    discount: float | None = None
    double: bool | None = None
    target_period: int | None = None
    episode_end: str | None = None
    replay: str | None = None
    buffer_size: int | None = None
    priority_exponent: float | None = None
    priority_offset: float | None = None
    priority_beta: float | None = None
    exploration: str | None = None
    epsilon_final: float | None = None
    epsilon_fraction: float | None = None
    epsilon_steps: int | None = None
    learning_starts: int | None = None
    train_freq: int | None = None
    gradient_steps: int | None = None
    learning_rate: float | None = None
    schedule: str | None = None
    adam_b2: float | None = None
    weight_decay: float | None = None
    l1_decay: float | None = None
    max_grad_norm: float | None = None
    dropout: float | None = None
    input_dropout: float | None = None
    device: str | None = None
    reward: str | None = None
    reward_exponent: float | None = None
    passes: float | None = None
    validation_fraction: float | None = None
    validation_rejoins: float | None = None
    max_rows: int | None = None
    scaling: str | None = None
    bins: int | None = None
    splits: int | None = None
    calls: str | None = None
    max_calls: int | None = None

    def learner(self) -> DQNLearner:
        settings = {name: getattr(self, name) for name in NAMES}
        if self.reward != "costs":
            del settings["costs"]
        return DQNLearner.configure("dqn", self.preset, self._seed(), **settings)

    def operating_point(self) -> OperatingPoint:
        point = super().operating_point()
        return replace(point, costs=None) if self.reward == "costs" else point

    @classmethod
    def parameters_for(cls, specification: Specification) -> dict[str, Any]:
        learner = specification.learner
        implied = {"reward": "costs"} if "costs" in learner.given else {}
        own = {"preset": learner.preset, **implied, **learner.given}
        return super().parameters_for(specification) | own


ESTIMATOR = DQNClassifier
