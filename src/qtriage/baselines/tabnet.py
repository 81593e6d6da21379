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
from qtriage.docstrings import with_shared_parameters
from qtriage.qlearning.settings import Count, Positive


@with_shared_parameters
@dataclass(repr=False, eq=False, kw_only=True)
class TabNetClassifier(CallIdBaseline):
    """The network of pytorch-tabnet2 at SINNER's settings, with a column for each position.

    Parameters
    ----------
    width : int, default 16
        The width of both the decision and the attention layers: TabNet's ``N_d`` and ``N_a``.
    decision_steps : int, default 3
        How many times it chooses columns to look at.
    epochs : int, default 100
        The passes over the rows.
    batch_size : int, default 1024
        The rows in one update, from 4 to 8,192.
    learning_rate : float, default 0.02
        The optimiser's step size.
    $network
    $baseline

    Attributes
    ----------
    classes_ : ndarray
        The sorted labels.

    Examples
    --------
    >>> traces = [["NtOpenFile", "NtWriteFile"], ["socket", "connect", "send"]] * 20
    >>> model = TabNetClassifier(epochs=1).fit(traces, ["Dropper", "Backdoor"] * 20)
    >>> model.predict_proba([["socket", "send"]]).shape
    (1, 2)
    """

    width: Count = 16
    decision_steps: Count = 3
    weighting: Weighting = "balanced"
    epochs: Count = 100
    batch_size: Annotated[int, Meta(ge=4, le=8192)] = 1024
    learning_rate: Positive = 0.02
    max_calls: Count = 512
    device: str = "cpu"
    n_jobs: int | None = None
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
