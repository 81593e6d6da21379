"""The one training loop of the PyTorch baselines. Each network maps rows of ids to logits."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import update_bn

from qtriage.baselines.weighting import Weighting, class_weights
from qtriage.errors import SettingsError

_ADAM_EPSILON = 1e-7
"""TensorFlow's, which the paper used. It matters under the small weights of Akarsh et al."""


class Schedule(NamedTuple):
    epochs: int
    batch_size: int
    learning_rate: float
    weighting: Weighting
    device: str

    @classmethod
    def of(cls, estimator: object) -> "Schedule":
        return cls._make(getattr(estimator, name) for name in cls._fields)


def check_device(device: str) -> None:
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    devices = ["cpu", accelerator.type] if accelerator else ["cpu"]
    if device not in devices:
        raise SettingsError(f"The device is {' or '.join(devices)} here, not {device!r}.")


def weighted_loss(logits: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    """The mean of weight times cross-entropy.

    PyTorch's own mean divides by the sum of the weights, under which Table 2's two would be equal.
    """
    return nn.functional.cross_entropy(logits, labels, weights, reduction="none").mean()


def train(
    build: Callable[[], nn.Module], ids: Tensor, labels: np.ndarray, schedule: Schedule, seed: int
) -> nn.Module:
    """Build a network and train it with Adam. The caller's random state stays as it was."""
    # All rows go to the device at once: a copy for each batch would wait for the last step.
    device = schedule.device
    ids, targets = ids.to(device), torch.tensor(labels, dtype=torch.long, device=device)
    weights = class_weights(np.bincount(labels), schedule.weighting)
    costs = torch.tensor(weights, dtype=torch.float32, device=device)
    # Batches of even size, since batch normalisation cannot take a last batch of one row.
    batches = -(-len(labels) // schedule.batch_size)
    with torch.random.fork_rng(devices=[] if device == "cpu" else None):
        torch.manual_seed(seed)
        network = build().to(device).train()
        optimiser = torch.optim.Adam(
            network.parameters(), schedule.learning_rate, eps=_ADAM_EPSILON, fused=True
        )
        for _ in range(schedule.epochs):
            order = torch.randperm(len(labels)).to(device).tensor_split(batches)
            for rows in order:
                optimiser.zero_grad()
                weighted_loss(network(ids[rows]), targets[rows], costs).backward()
                optimiser.step()
        # Running statistics lag far behind the weights after a short training.
        update_bn((ids[rows] for rows in order), network)
    optimiser.zero_grad()
    return network.eval().cpu()


def probabilities(network: nn.Module, ids: Tensor, schedule: Schedule) -> np.ndarray:
    network.to(schedule.device)
    with torch.no_grad():
        logits = [
            network(rows.to(schedule.device)).cpu() for rows in ids.split(schedule.batch_size)
        ]
    network.cpu()
    return np.asarray(torch.cat(logits).double().softmax(dim=1))
