"""The Q-network. The forward pass serves both NumPy and ``jax.numpy``."""

from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

Array = Any
"""A NumPy or a JAX array."""

Weights = Mapping[str, Array]
"""``<layer>.weight`` and ``<layer>.bias`` of the layers hidden0, hidden1, ..., conv and output."""

NOISE_SCALE = ".sigma"
"""In a NoisyNet, ``<name>.sigma`` holds the learnt noise scale of the weights ``<name>``."""


class Architecture(NamedTuple):
    hidden: tuple[int, ...]
    dueling: bool = False
    conv_filters: int = 0
    """Filters of SINNER's Conv1D, which slides over the last hidden layer; 0 for none."""
    conv_kernel: int = 8
    conv_stride: int = 8

    @property
    def conv_positions(self) -> int:
        return (self.hidden[-1] - self.conv_kernel) // self.conv_stride + 1


def forward(
    architecture: Architecture,
    weights: Weights,
    states: Array,
    product: Callable[[Array, Array], Array] = np.matmul,
    relu: Callable[[Array], Array] = lambda values: np.maximum(values, 0, out=values),
    dropout: Callable[[int, Array], Array] = lambda depth, values: values,
) -> Array:
    """One output for each state and action: Q-values, or the logits of a categorical head.

    The operations default to NumPy's; training passes those of `kernels`.
    """

    def linear(layer: str, values: Array) -> Array:
        outputs = product(values, weights[f"{layer}.weight"])
        outputs += weights[f"{layer}.bias"]
        return outputs

    values = dropout(0, states)
    for depth in range(len(architecture.hidden)):
        values = dropout(depth + 1, relu(linear(f"hidden{depth}", values)))
    if architecture.conv_filters:
        width = architecture.conv_positions * architecture.conv_filters
        values = relu(linear("conv", _windows(architecture, values))).reshape(-1, width)
    output = linear("output", values)
    if not architecture.dueling:
        return output
    value, advantage = output[:, :1], output[:, 1:]
    return value + advantage - advantage.mean(axis=1, keepdims=True)


def _windows(architecture: Architecture, values: Array) -> Array:
    """The Conv1D's windows as rows. On a CPU, a product with these beats ``lax.conv``."""
    kernel, stride = architecture.conv_kernel, architecture.conv_stride
    if stride == kernel:
        return values[:, : architecture.conv_positions * kernel].reshape(-1, kernel)
    span = (architecture.conv_positions - 1) * stride + 1
    taps = [values[:, tap : tap + span : stride] for tap in range(kernel)]
    return values.__array_namespace__().stack(taps, axis=-1).reshape(-1, kernel)


def initial_weights(
    architecture: Architecture, inputs: int, actions: int, noisy: bool, rng: "np.random.Generator"
) -> dict[str, np.ndarray]:
    """Uniform within 1 / sqrt(fan-in); a NoisyNet's noise scales start at half of that."""
    widths = (inputs, *architecture.hidden)
    shapes = {f"hidden{depth}": shape for depth, shape in enumerate(pairwise(widths))}
    last = widths[-1]
    if architecture.conv_filters:
        shapes["conv"] = (architecture.conv_kernel, architecture.conv_filters)
        last = architecture.conv_positions * architecture.conv_filters
    shapes["output"] = (last, actions + architecture.dueling)

    weights = {}
    for layer, (fan_in, fan_out) in shapes.items():
        bound = fan_in**-0.5
        for name, shape in ((f"{layer}.weight", (fan_in, fan_out)), (f"{layer}.bias", (fan_out,))):
            weights[name] = rng.uniform(-bound, bound, shape).astype(np.float32)
            if noisy and layer != "conv":
                weights[name + NOISE_SCALE] = np.full(shape, bound / 2, np.float32)
    return weights


def mean_weights(weights: Weights) -> dict[str, Array]:
    """The weights without a NoisyNet's noise scales: the network that predicts."""
    return {name: value for name, value in weights.items() if not name.endswith(NOISE_SCALE)}
