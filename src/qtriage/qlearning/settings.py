"""The engine's switches and rates, and the rules for which of them apply together."""

from collections.abc import Iterator
from typing import Annotated, Literal

from msgspec import Meta, Struct

from qtriage.qlearning.network import Architecture
from qtriage.qlearning.rewards import EpisodeEnd

_LARGEST = 2**30

Count = Annotated[int, Meta(ge=1, le=_LARGEST)]
CountOrZero = Annotated[int, Meta(ge=0, le=_LARGEST)]
Positive = Annotated[float, Meta(gt=0, le=_LARGEST)]
NonNegative = Annotated[float, Meta(ge=0, le=_LARGEST)]
Share = Annotated[float, Meta(ge=0, le=1)]
ShareUnderOne = Annotated[float, Meta(ge=0, lt=1)]


class Settings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Every switch at its plainest. `DQNClassifier` describes each."""

    feedback: Literal["all", "chosen"] = "chosen"
    loss: Literal["cross_entropy", "squared", "huber"] = "squared"
    steps: Count = 10_000
    batch_size: Count = 64
    balance: Share = 0.0
    label_smoothing: ShareUnderOne = 0.0

    hidden: Annotated[tuple[Count, ...], Meta(min_length=1)] = (128, 128)
    dueling: bool = False
    conv_filters: CountOrZero = 0
    conv_kernel: Count = 8
    conv_stride: Count = 8

    discount: ShareUnderOne = 0.0
    double: bool = False
    target_period: Count = 1000
    episode_end: EpisodeEnd = "miss"

    replay: Literal["uniform", "proportional", "rank"] = "uniform"
    buffer_size: Count = 50_000
    priority_exponent: Share = 0.6
    priority_offset: Positive = 0.01
    priority_beta: Share = 0.4

    exploration: Literal["epsilon", "noisy"] = "epsilon"
    epsilon_final: Share = 0.1
    epsilon_fraction: Share = 0.1
    epsilon_steps: Count | None = None
    learning_starts: CountOrZero = 0
    train_freq: Count = 1
    gradient_steps: Count = 1

    learning_rate: Positive = 1e-3
    schedule: Literal["constant", "linear"] = "constant"
    adam_b2: ShareUnderOne = 0.999
    weight_decay: NonNegative = 0.0
    l1_decay: NonNegative = 0.0
    max_grad_norm: Positive | None = None
    dropout: ShareUnderOne = 0.0
    input_dropout: ShareUnderOne = 0.0

    device: Literal["cpu", "cuda"] = "cpu"

    @property
    def architecture(self) -> Architecture:
        conv = (self.conv_filters, self.conv_kernel, self.conv_stride)
        return Architecture(self.hidden, self.dueling, *conv)

    def idle(self) -> Iterator[tuple[str, str]]:
        """Names (split by spaces) of settings without effect here, and what they would need."""
        if self.feedback == "all":
            acting = "buffer_size learning_starts train_freq gradient_steps exploration"
            yield f"{acting} epsilon_final epsilon_fraction epsilon_steps", 'feedback="chosen"'
        if self.exploration == "noisy":
            yield "epsilon_final epsilon_fraction epsilon_steps", 'exploration="epsilon"'
        if self.epsilon_steps is not None:
            yield "epsilon_fraction", "epsilon_steps left out"
        if self.loss == "cross_entropy":
            yield "dueling discount", 'loss="squared" or "huber"'
        else:
            yield "balance label_smoothing", 'loss="cross_entropy"'
        if not self.discount:
            yield "double episode_end", "a discount above 0"
            if self.replay != "rank":
                yield "target_period", 'a discount above 0, or replay="rank"'
        if self.replay == "uniform":
            yield "priority_exponent priority_beta", 'replay="proportional" or "rank"'
        if self.replay != "proportional":
            yield "priority_offset", 'replay="proportional"'
        if not self.conv_filters:
            yield "conv_kernel conv_stride", "conv_filters above 0"

    def conflicts(self) -> Iterator[str]:
        """What makes these settings impossible to run."""
        if self.loss == "cross_entropy" and (self.feedback == "chosen" or self.discount):
            yield 'loss="cross_entropy" needs feedback="all" and discount=0'
        if self.conv_filters and self.conv_kernel > self.hidden[-1]:
            yield "conv_kernel is wider than the last hidden layer"
