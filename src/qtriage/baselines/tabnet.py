"""TabNet, with each position of a trace as a category column."""

from dataclasses import dataclass
from typing import Annotated

import torch
from msgspec import Meta
from pytorch_tabnet.tab_network import TabNet
from torch import Tensor, nn

from qtriage.baselines.base import Seed
from qtriage.baselines.call_ids import CallIdBaseline
from qtriage.baselines.weighting import Weighting
from qtriage.qlearning.settings import Count, Positive


@dataclass(repr=False, eq=False, kw_only=True)
class TabNetClassifier(CallIdBaseline):
    """The network of pytorch-tabnet2 at SINNER's settings. `width` is both N_d and N_a."""

    width: Count = 16
    decision_steps: Count = 3
    weighting: Weighting = "balanced"
    epochs: Count = 100
    batch_size: Annotated[int, Meta(ge=4, le=8192)] = 1024
    learning_rate: Positive = 0.02
    max_calls: Count = 512
    device: str = "cpu"
    random_state: Seed = 0

    def _network(self, ids: int, length: int, classes: int) -> nn.Module:
        sizes = {"n_d": self.width, "n_a": self.width, "n_steps": self.decision_steps}
        tabnet = TabNet(length, classes, **sizes, group_attention_matrix=torch.eye(length))
        return _Embedded(ids, length, tabnet)


class _Embedded(nn.Module):
    """One learnt number for each position and call: the library's embedding, without its loop."""

    def __init__(self, ids: int, length: int, tabnet: nn.Module) -> None:
        super().__init__()
        self.numbers, self.tabnet = nn.Parameter(torch.randn(ids, length)), tabnet

    def forward(self, ids: Tensor) -> Tensor:
        logits, _sparsity = self.tabnet(self.numbers.gather(0, ids.long()))
        return logits
