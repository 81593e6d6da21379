"""LSTM, BiLSTM and BiGRU."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from qtriage.baselines.base import Seed
from qtriage.baselines.call_ids import CallIdBaseline
from qtriage.baselines.weighting import Weighting
from qtriage.docstrings import with_shared_parameters
from qtriage.qlearning.settings import Count, Positive, ShareUnderOne


@with_shared_parameters
@dataclass(repr=False, eq=False, kw_only=True)
class RecurrentClassifier(CallIdBaseline):
    """Embedded calls, one recurrent layer, dropout and a softmax.

    The defaults are SINNER's LSTM. Its BiLSTM has ``bidirectional=True, batch_size=64``, and its
    BiGRU also ``cell="gru", dropout=0.3``.

    Parameters
    ----------
    cell : {"lstm", "gru"}, default "lstm"
        The kind of recurrent layer.
    bidirectional : bool, default False
        Also read each trace backwards, with a second layer.
    units : int, default 100
        The width of the recurrent layer.
    embedding : int, default 32
        How many learnt numbers stand for each call.
    dropout : float, default 0.2
        The share of the final state that is dropped in training.
    epochs : int, default 50
        The passes over the rows.
    batch_size : int, default 128
        The rows in one update.
    learning_rate : float, default 0.001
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
    >>> model = RecurrentClassifier(epochs=1).fit(traces, ["Dropper", "Backdoor"] * 20)
    >>> model.predict_proba([["socket", "send"]]).shape
    (1, 2)
    """

    cell: Literal["lstm", "gru"] = "lstm"
    bidirectional: bool = False
    units: Count = 100
    embedding: Count = 32
    dropout: ShareUnderOne = 0.2
    weighting: Weighting = "balanced"
    epochs: Count = 50
    batch_size: Count = 128
    learning_rate: Positive = 0.001
    max_calls: Count = 512
    device: str = "cpu"
    n_jobs: int | None = None
    random_state: Seed = 0

    def _network(self, ids: int, length: int, classes: int) -> nn.Module:
        cell, directions = nn.GRU if self.cell == "gru" else nn.LSTM, 1 + self.bidirectional
        return nn.Sequential(
            _FinalStates(
                nn.Embedding(ids, self.embedding, padding_idx=0),
                [cell(self.embedding, self.units) for _ in range(directions)],
            ),
            nn.Dropout(self.dropout),
            nn.Linear(directions * self.units, classes),
        )


class _FinalStates(nn.Module):
    """The state after a trace's last call and, from a second layer, after reading it backwards.

    Padding never reaches either. Packed sequences would do the same, but slowly on a CPU.
    """

    def __init__(self, embedding: nn.Module, layers: list[nn.Module]) -> None:
        super().__init__()
        self.embedding, self.layers = embedding, nn.ModuleList(layers)

    def forward(self, ids: Tensor) -> Tensor:
        steps = torch.arange(ids.shape[1], device=ids.device)
        rows = torch.arange(len(ids), device=ids.device)
        last = (steps * (ids > 0)).amax(dim=1)
        steps = steps[: int(last.max()) + 1, None]
        orders = steps, (last - steps).clamp(min=0)
        states = (
            layer(self.embedding(ids[rows, order]))[0][last, rows]
            for layer, order in zip(self.layers, orders, strict=False)
        )
        return torch.cat(list(states), dim=1)
