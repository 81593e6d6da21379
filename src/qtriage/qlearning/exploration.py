"""How the agent explores: an epsilon schedule, or NoisyNet's noise on the weights."""

import jax
import jax.numpy as jnp

from qtriage.qlearning import noise
from qtriage.qlearning.network import NOISE_SCALE, Weights, mean_weights


def epsilon_at(progress: jax.Array, final: jax.Array, fraction: jax.Array) -> jax.Array:
    """From 1 down to `final` in a straight line, over the first `fraction` of training."""
    return jnp.where(progress < fraction, 1 + (final - 1) * progress / fraction, final)


def epsilon_greedy(key: jax.Array, q_values: jax.Array, epsilon: jax.Array) -> jax.Array:
    rows, actions = q_values.shape
    explore = noise.uniform(noise.fold(key, 0), (rows,)) < epsilon
    random = noise.integers(noise.fold(key, 1), (rows,), actions)
    return jnp.where(explore, random, q_values.argmax(axis=1))


def noisy_weights(key: jax.Array, weights: Weights) -> Weights:
    """One draw of a NoisyNet's factorised Gaussian noise. Other networks come back unchanged."""
    drawn = mean_weights(weights)
    suffix = f".weight{NOISE_SCALE}"
    layers = sorted(name.removesuffix(suffix) for name in weights if name.endswith(suffix))
    for number, layer in enumerate(layers):
        weight, bias = f"{layer}.weight", f"{layer}.bias"
        fan_in, fan_out = weights[weight].shape
        factors = noise.normal(noise.fold(key, number), (fan_in + fan_out,))
        factors = jnp.sign(factors) * jnp.sqrt(jnp.abs(factors))
        inward, outward = factors[:fan_in], factors[fan_in:]
        drawn[weight] += weights[weight + NOISE_SCALE] * jnp.outer(inward, outward)
        drawn[bias] += weights[bias + NOISE_SCALE] * outward
    return drawn
