"""Experience replay: uniform, or prioritised by error or by rank (SINNER's Eq. 4 to 6).

The order of the rows is fixed before training, so a transition is just its step number, and the
buffer is the window of the latest `size` steps. Step ``t`` has the slot ``t % size``.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from qtriage.qlearning import noise, sum_tree


class Priorities(NamedTuple):
    tree: sum_tree.SumTree
    highest: jax.Array
    """What a new transition gets, so that it is likely to be replayed at least once."""
    errors: jax.Array | None
    """Rank replay only: the latest absolute error of each slot."""
    ranking: jax.Array | None
    """Rank replay only: those errors in ascending order, as of the last refresh."""


def uniform_steps(key: jax.Array, batch: int, stored: jax.Array, size: jax.Array) -> jax.Array:
    """Steps drawn evenly from the buffer, once `stored` steps have been taken."""
    return stored - 1 - noise.integers(key, (batch,), jnp.minimum(stored, size))


def initial_priorities(capacity: int, filled: jax.Array | int, by_rank: bool) -> Priorities:
    """Equal priorities for the first `filled` slots."""
    tree = sum_tree.build((jnp.arange(capacity) < filled).astype(jnp.float32))
    errors, ranking = (jnp.zeros(capacity) if by_rank else None for _ in range(2))
    return Priorities(tree, jnp.float32(1), errors, ranking)


def prioritised_steps(
    priorities: Priorities,
    key: jax.Array,
    batch: int,
    stored: jax.Array,
    size: jax.Array,
    beta: jax.Array,
) -> tuple[jax.Array, jax.Array]:
    """Steps drawn by Eq. 5, one from each equal share of the mass, and their weights by Eq. 6.

    The weights are scaled so that the batch's largest is 1, which cancels the buffer's size.
    """
    quantiles = (jnp.arange(batch) + noise.uniform(key, (batch,))) / batch
    slots = sum_tree.find(priorities.tree, quantiles)
    drawn = priorities.tree[0][slots]
    return slots + (stored - 1 - slots) // size * size, (drawn.min() / drawn) ** beta


def admit(priorities: Priorities, slots: jax.Array) -> Priorities:
    """Give new transitions the highest priority."""
    tree = sum_tree.write(priorities.tree, slots, jnp.full(len(slots), priorities.highest))
    errors = None if priorities.errors is None else priorities.errors.at[slots].set(jnp.inf)
    return priorities._replace(tree=tree, errors=errors)


def reprioritise(
    priorities: Priorities,
    slots: jax.Array,
    errors: jax.Array,
    exponent: jax.Array,
    offset: jax.Array,
) -> Priorities:
    """Eq. 4: the priority of a replayed transition is its error plus an offset, or 1 / rank."""
    if priorities.errors is None or priorities.ranking is None:
        new = (errors + offset) ** exponent
        priorities = priorities._replace(highest=jnp.maximum(priorities.highest, new.max()))
    else:
        new = _by_rank(priorities.ranking, errors, exponent)
        priorities = priorities._replace(errors=priorities.errors.at[slots].set(errors))
    return priorities._replace(tree=sum_tree.write(priorities.tree, slots, new))


def refresh_ranks(priorities: Priorities, exponent: jax.Array) -> Priorities:
    """Sort the buffer's errors again. Until the next refresh, errors are ranked against these."""
    if priorities.errors is None:
        return priorities
    ranking = jnp.sort(priorities.errors)
    leaves = jnp.where(priorities.tree[0] > 0, _by_rank(ranking, priorities.errors, exponent), 0)
    return priorities._replace(tree=sum_tree.build(leaves), ranking=ranking)


def _by_rank(ranking: jax.Array, errors: jax.Array, exponent: jax.Array) -> jax.Array:
    rank = 1 + len(ranking) - jnp.searchsorted(ranking, errors, side="right")
    return rank.astype(jnp.float32) ** -exponent
