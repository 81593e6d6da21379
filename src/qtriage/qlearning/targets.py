"""Temporal-difference targets and the losses that pull Q-values towards them."""

import jax
import jax.numpy as jnp
import optax


def next_value(target_q: jax.Array, online_q: jax.Array | None = None) -> jax.Array:
    """The value of each next state.

    DQN takes the target network's best Q-value. Double DQN, chosen by passing `online_q`, lets the
    online network pick the action and the target network value it.
    """
    if online_q is None:
        return target_q.max(axis=-1)
    return jnp.take_along_axis(target_q, online_q.argmax(axis=-1)[:, None], axis=-1)[:, 0]


def td_targets(
    rewards: jax.Array, ended: jax.Array, discount: jax.Array, value: jax.Array
) -> jax.Array:
    """r + discount * V(next state), or r alone where the episode ended. One column an action."""
    return rewards + jnp.where(ended, 0.0, discount * value[:, None])


def td_loss(errors: jax.Array, name: str) -> jax.Array:
    """The squared error, or Huber's loss with its bend at 1."""
    return jnp.asarray(optax.huber_loss(errors) if name == "huber" else optax.squared_error(errors))
