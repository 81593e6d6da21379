"""The network's two operations, with gradients in the forms that XLA runs fastest on a CPU."""

from collections.abc import Callable

import jax
import jax.numpy as jnp

Pair = tuple[jax.Array, jax.Array]

_computed: Callable[[jax.Array], jax.Array] = jax.lax.optimization_barrier
"""Keeps XLA from folding a transposition back into the product."""


@jax.custom_vjp
def product(values: jax.Array, weight: jax.Array) -> jax.Array:
    return values @ weight


def _product_gradients(operands: Pair, gradient: jax.Array) -> Pair:
    """XLA's quick product takes no transposed left side, so transpose the smaller side first."""
    values, weight = operands
    if weight.shape[0] <= weight.shape[1]:
        of_weight = _computed(values.T) @ gradient
    else:
        of_weight = _transposed(_computed(gradient.T) @ values)
    return gradient @ weight.T, of_weight


def _transposed(matrix: jax.Array) -> jax.Array:
    """Rows that lie a round number of bytes apart evict each other from the processor's cache."""
    width = matrix.shape[1]
    if width % 256 == 0:
        matrix = jnp.pad(matrix, ((0, 0), (0, 16)))
    return _computed(matrix).T[:width]


product.defvjp(lambda *operands: (product(*operands), operands), _product_gradients)


@jax.custom_jvp
def relu(values: jax.Array) -> jax.Array:
    return jnp.maximum(values, 0)


@relu.defjvp
def _relu_slope(values: tuple[jax.Array], tangents: tuple[jax.Array]) -> Pair:
    """Read the slope off the output, so that the input need not be kept."""
    output = relu(*values)
    return output, jnp.where(output > 0, tangents[0], 0)
