"""Counter-based random numbers for the inside of the loop.

A draw is a hash of its key and its position, so there is no generator state to carry or save, and
XLA fuses it into whatever consumes it. One `jax.random` call costs a CPU about as much as a whole
update of a small network.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np

_GOLDEN_RATIO = np.uint32(0x9E3779B9)


def _mix(bits: jax.Array) -> jax.Array:
    """The 32-bit finaliser of MurmurHash3: each input bit flips half of the output bits."""
    bits = (bits ^ (bits >> 16)) * np.uint32(0x85EBCA6B)
    bits = (bits ^ (bits >> 13)) * np.uint32(0xC2B2AE35)
    return bits ^ (bits >> 16)


def fold(key: jax.Array, number: jax.Array | int) -> jax.Array:
    """An independent key for each number."""
    return _mix(key + (jnp.asarray(number).astype(jnp.uint32) + 1) * _GOLDEN_RATIO)


def bits(key: jax.Array, shape: tuple[int, ...]) -> jax.Array:
    return fold(key, jnp.arange(math.prod(shape), dtype=jnp.uint32).reshape(shape))


def uniform(key: jax.Array, shape: tuple[int, ...]) -> jax.Array:
    return _fraction(bits(key, shape))


def uniform_in_groups(key: jax.Array, rows: int, groups: jax.Array, stride: int) -> jax.Array:
    """A column for each of `groups`. Within a row, those of one group share a draw.

    The groups are numbers under `stride`.
    """
    return _fraction(fold(key, jnp.arange(rows)[:, None] * stride + groups))


def _fraction(random_bits: jax.Array) -> jax.Array:
    """Floats strictly between 0 and 1."""
    return ((random_bits >> 9).astype(jnp.float32) + 0.5) / 2**23


def integers(key: jax.Array, shape: tuple[int, ...], stop: jax.Array | int) -> jax.Array:
    """Integers from 0 to ``stop - 1``."""
    return (bits(key, shape) % jnp.asarray(stop).astype(jnp.uint32)).astype(jnp.int32)


def normal(key: jax.Array, shape: tuple[int, ...]) -> jax.Array:
    return math.sqrt(2) * jax.lax.erf_inv(2 * uniform(key, shape) - 1)
