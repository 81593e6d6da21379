"""The scikit-learn front of the DQN learner."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from msgspec.structs import replace

from qtriage.decision.point import OperatingPoint
from qtriage.estimators.base import Classifier
from qtriage.learners.dqn import DQNLearner
from qtriage.learners.dqn_settings import NAMES
from qtriage.readers.table import Kind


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

    def __init__(
        self,
        *,
        preset: str | None = None,
        kinds: Mapping[str, Kind] | None = None,
        keep: Sequence[str] | None = None,
        random_state: Any = 0,
        benign: Any = None,
        max_false_alarms: float | str | None = None,
        abstain: bool = False,
        feedback: str | None = None,
        loss: str | None = None,
        steps: int | None = None,
        batch_size: int | None = None,
        balance: float | None = None,
        label_smoothing: float | None = None,
        hidden: Sequence[int] | None = None,
        dueling: bool | None = None,
        conv_filters: int | None = None,
        conv_kernel: int | None = None,
        conv_stride: int | None = None,
        discount: float | None = None,
        double: bool | None = None,
        target_period: int | None = None,
        episode_end: str | None = None,
        replay: str | None = None,
        buffer_size: int | None = None,
        priority_exponent: float | None = None,
        priority_offset: float | None = None,
        priority_beta: float | None = None,
        exploration: str | None = None,
        epsilon_final: float | None = None,
        epsilon_fraction: float | None = None,
        epsilon_steps: int | None = None,
        learning_starts: int | None = None,
        train_freq: int | None = None,
        gradient_steps: int | None = None,
        learning_rate: float | None = None,
        schedule: str | None = None,
        adam_b2: float | None = None,
        weight_decay: float | None = None,
        max_grad_norm: float | None = None,
        dropout: float | None = None,
        input_dropout: float | None = None,
        device: str | None = None,
        reward: str | None = None,
        reward_exponent: float | None = None,
        costs: Mapping[Any, Mapping[Any, float]] | None = None,
        passes: float | None = None,
        validation_fraction: float | None = None,
        validation_rejoins: float | None = None,
        max_rows: int | None = None,
        scaling: str | None = None,
        bins: int | None = None,
        splits: int | None = None,
        calls: str | None = None,
        max_calls: int | None = None,
    ) -> None:
        self.preset = preset
        self.kinds = kinds
        self.keep = keep
        self.random_state = random_state
        self.benign = benign
        self.max_false_alarms = max_false_alarms
        self.abstain = abstain
        self.feedback = feedback
        self.loss = loss
        self.steps = steps
        self.batch_size = batch_size
        self.balance = balance
        self.label_smoothing = label_smoothing
        self.hidden = hidden
        self.dueling = dueling
        self.conv_filters = conv_filters
        self.conv_kernel = conv_kernel
        self.conv_stride = conv_stride
        self.discount = discount
        self.double = double
        self.target_period = target_period
        self.episode_end = episode_end
        self.replay = replay
        self.buffer_size = buffer_size
        self.priority_exponent = priority_exponent
        self.priority_offset = priority_offset
        self.priority_beta = priority_beta
        self.exploration = exploration
        self.epsilon_final = epsilon_final
        self.epsilon_fraction = epsilon_fraction
        self.epsilon_steps = epsilon_steps
        self.learning_starts = learning_starts
        self.train_freq = train_freq
        self.gradient_steps = gradient_steps
        self.learning_rate = learning_rate
        self.schedule = schedule
        self.adam_b2 = adam_b2
        self.weight_decay = weight_decay
        self.max_grad_norm = max_grad_norm
        self.dropout = dropout
        self.input_dropout = input_dropout
        self.device = device
        self.reward = reward
        self.reward_exponent = reward_exponent
        self.costs = costs
        self.passes = passes
        self.validation_fraction = validation_fraction
        self.validation_rejoins = validation_rejoins
        self.max_rows = max_rows
        self.scaling = scaling
        self.bins = bins
        self.splits = splits
        self.calls = calls
        self.max_calls = max_calls

    def learner(self) -> DQNLearner:
        settings = {name: getattr(self, name) for name in NAMES}
        if self.reward != "costs":
            del settings["costs"]
        return DQNLearner.configure(self.preset, self._seed(), **settings)

    def operating_point(self) -> OperatingPoint:
        point = super().operating_point()
        return replace(point, costs=None) if self.reward == "costs" else point

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Self:
        given = {name: value for name, value in settings.items() if name in NAMES}
        if "costs" in given:
            given.setdefault("reward", "costs")
        return cls(preset=settings["preset"], random_state=settings["seed"], **given)
