"""The scikit-learn front of the DQN learner."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from qtriage.decision.point import OperatingPoint
from qtriage.docstrings import with_shared_parameters
from qtriage.estimators.base import Classifier
from qtriage.models.dqn.learner import DQNLearner
from qtriage.models.dqn.settings import NAMES
from qtriage.models.specification import Specification


@with_shared_parameters
@dataclass(repr=False, eq=False, kw_only=True)
class DQNClassifier(Classifier):
    """A deep Q-network whose actions are the classes, with rewards that favour the rare ones.

    A setting left at None takes the preset's value, or else the default given here. Defaults that
    are "by data" follow the numbers of rows, columns and classes. A setting that has no effect
    beside the others is an error. The command takes each as ``--set NAME=VALUE``.

    Parameters
    ----------
    preset : str, optional
        A paper's settings: ``"sinner"``, ``"sinner-catak"``, ``"sinner-oliveira"``,
        ``"sinner-virussample"``, ``"sinner-virusshare"``, ``"fusion-paper"`` or
        ``"unlearning-paper"``. The settings that you give override it.
    reward : str, default "power"
        What a verdict earns in training. ``"power"`` is plus or minus ``count ** -exponent``, and
        ``"binary"`` is 1 or 0. ``"eq7"``, ``"eq11"`` and ``"eq11_mirrored"`` are SINNER's.
        ``"missed_threat"`` is 1 or -1, but -2 for a threat taken as harmless. ``"costs"`` trains on
        ``costs``, which otherwise change verdicts and no probability.
    reward_exponent : float, optional
        For the reward ``"power"``: 0 takes the likeliest class, and 1 treats all classes as equally
        common. By default the class weights are fitted on held-out rows or, for a network that
        learns Q-values directly, the exponent is 0.5.
    feedback : {"all", "chosen"}, default "all"
        Learn the reward of every class from each label or, as the papers' agents do, only that of
        the action which was chosen.
    loss : {"cross_entropy", "squared", "huber"}, optional
        The first learns probabilities, from which the Q-values follow, and is the default. The
        others learn Q-values directly. Chosen feedback, a discount and a dueling head need that,
        and make ``"squared"`` the default.
    discount : float, default 0
        How much the next row's value counts in a target. It is under 1.
    double : bool, default False
        Use Double DQN's target. It needs a discount.
    target_period : int, default 25
        The steps between copies to the target network. With chosen feedback the default is 1,000.
    episode_end : {"miss", "minority_miss", "data"}, default "miss"
        What ends an episode besides the end of the data: any miss, a miss on a class under the mean
        size, or nothing. It needs a discount.
    hidden : sequence of int, default (64, 192)
        The widths of the ReLU layers, of which the first sets most of the cost. With a loss other
        than cross-entropy the default is (128, 128). A shard with few classes gets as little as
        (32, 96).
    dueling : bool, default False
        Split the head into a value and advantages: ``Q = V + A - mean(A)``.
    conv_filters : int, default 0
        The filters of SINNER's Conv1D over the last hidden layer. 0 leaves it out.
    conv_kernel : int, default 8
        The width of each of those filters.
    conv_stride : int, default 8
        How far a filter moves between two uses.
    replay : {"uniform", "proportional", "rank"}, default "uniform"
        How a batch is drawn: evenly, by the size of each error, or by its rank. Ranks are refreshed
        at each copy to the target network.
    priority_exponent : float, default 0.6
        How strongly prioritised replay prefers large errors, from 0 to 1.
    priority_offset : float, default 0.01
        What proportional replay adds to each error, so that every row can be drawn.
    priority_beta : float, default 0.4
        The first exponent of the importance weights, which rises to 1. They are scaled so that a
        batch's largest is 1.
    balance : float, default 0.5
        With cross-entropy, a row is met in proportion to its class's ``count ** -balance``.
    exploration : {"epsilon", "noisy"}, default "epsilon"
        With chosen feedback, explore by random actions or by a factorised NoisyNet.
    epsilon_final : float, default 0.1
        The share of random actions, once it has fallen from 1.
    epsilon_fraction : float, default 0.1
        The share of training over which it falls.
    epsilon_steps : int, optional
        The number of steps over which it falls, in place of ``epsilon_fraction``.
    learning_starts : int, default 0
        With chosen feedback, the steps of random actions before the first update.
    buffer_size : int, default 50000
        With chosen feedback, how many of the latest steps can be replayed.
    train_freq : int, default 1
        With chosen feedback, the steps between two rounds of updates.
    gradient_steps : int, default 1
        The updates in each of those rounds.
    steps : int, optional
        The length of training. A step is one update, and by data their number grows with the cube
        root of the rows. With chosen feedback a step is one row, and the default is two passes,
        within 5,000 to 200,000 steps.
    passes : float, optional
        The length of training as passes over the rows, in place of ``steps``.
    batch_size : int, default 256
        The rows in one update. With chosen feedback the default is 64.
    learning_rate : float, default 0.013
        Adam's step size. With another loss than cross-entropy the default is 0.006, and with chosen
        feedback 0.001.
    schedule : {"linear", "constant"}, default "linear"
        A linear rate rises for 5% of training, and then falls. With chosen feedback the default is
        a constant one.
    adam_b2 : float, default 0.99
        The decay of Adam's mean squared gradient. With chosen feedback the default is 0.999.
    max_grad_norm : float, optional
        Scale a gradient down to this norm. By default none is.
    weight_decay : float, optional
        Each update shrinks the weights by this share times the learning rate. It is by data with
        cross-entropy, and otherwise 0, as are the next four.
    l1_decay : float, optional
        Each update moves the first layer's weights towards 0 by this times the learning rate, so
        that a unit reads few columns.
    dropout : float, optional
        The share of hidden units that are dropped in each update.
    input_dropout : float, optional
        The share of columns that are dropped in each update, with all of their inputs together.
    label_smoothing : float, optional
        With cross-entropy, the share of each label that is spread over the classes.
    device : {"cpu", "cuda"}, default "cpu"
        Where it trains. A GPU needs the ``cuda`` extra. Scoring always runs on the CPU.
    validation_fraction : float, default 0.1
        The share of each class that is held out for calibration and the decision, up to 20,000 rows
        in all. At 0, Q-values are calibrated on training rows, and probabilities not at all.
    validation_rejoins : float, default 0.3
        With cross-entropy, the last share of the steps, which also trains on the held-out rows.
    max_rows : int, default 1000000
        Past this, the largest classes are sampled down to a common size, and weighted by their true
        counts. Shards share the default among them, down to 250,000 each.
    scaling : {"log_range", "log", "standard", "none"}, default "log_range"
        How numbers are scaled: their logarithm to a range of 2, their logarithm standardised, they
        themselves standardised, or not at all. With another loss than cross-entropy the default is
        ``"log"``.
    bins : int, optional
        The most piecewise-linear quantile bins of a numeric column. By data they are 2 to 24, and
        with chosen feedback none.
    splits : int, optional
        The most inputs that step at a column's best splits, over all numeric columns. The default
        is one for each 64 rows, up to 256, and with chosen feedback none.
    calls : {"damped_ngrams", "ngrams", "ids"}, default "damped_ngrams"
        How a trace is read: as counts of calls and pairs, through the logarithm twice or once, or
        as a row of numbers, as SINNER does. With another loss than cross-entropy the default is
        ``"ngrams"``.
    max_calls : int, optional
        Cut each trace after so many calls. The default is the length of the longest.
    $point
    $estimator

    Attributes
    ----------
    $attributes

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
        return DQNLearner.configure("dqn", self.preset, self._seed(), self.n_jobs, **settings)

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
