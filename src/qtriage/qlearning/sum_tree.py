"""A sum-tree, which draws a leaf in proportion to its priority in logarithmic time."""

import jax
import jax.numpy as jnp

WAYS = 16
"""Children of a node: one cache line of float32, and a quarter of a binary tree's depth."""

SumTree = tuple[jax.Array, ...]
"""The levels, from the leaves up to the children of the root."""


def capacity(leaves: int) -> int:
    """The number of leaves in the smallest full tree that has this many."""
    size = WAYS
    while size < leaves:
        size *= WAYS
    return size


def build(priorities: jax.Array) -> SumTree:
    levels = [priorities]
    while len(levels[-1]) > WAYS:
        levels.append(levels[-1].reshape(-1, WAYS).sum(axis=1))
    return tuple(levels)


def write(tree: SumTree, leaves: jax.Array, priorities: jax.Array) -> SumTree:
    """Set some leaves. Their ancestors are summed afresh, so rounding errors never build up."""
    levels = []
    for level in tree:
        levels.append(level.at[leaves].set(priorities))
        leaves = leaves // WAYS
        priorities = levels[-1].reshape(-1, WAYS)[leaves].sum(axis=1)
    return tuple(levels)


def find(tree: SumTree, quantiles: jax.Array) -> jax.Array:
    """The leaf at each quantile of the total priority; never a leaf of priority 0."""
    mass = quantiles * tree[-1].sum()
    nodes = jnp.zeros(len(quantiles), jnp.int32)
    earlier = jnp.triu(jnp.ones((WAYS, WAYS), bool), k=1)
    for level in reversed(tree):
        children = level.reshape(-1, WAYS)[nodes]
        before = jnp.where(earlier, children[:, :, None], 0).sum(axis=1)
        reached = (before <= mass[:, None]) & (children > 0)
        child = jnp.where(reached, jnp.arange(WAYS), 0).max(axis=1)
        mass -= jnp.where(reached, before, 0).max(axis=1)
        nodes = nodes * WAYS + child
    return nodes
