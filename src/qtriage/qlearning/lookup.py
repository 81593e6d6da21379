"""The first layer's weights for a category, looked up and not multiplied (NumPy or JAX).

Ports and TCP histories make a thousand one-hot inputs, of which a row lights one a column.
"""

from typing import NamedTuple

import numpy as np

from qtriage.qlearning.network import Array, Weights
from qtriage.qlearning.states import Expansion

LEAST_VALUES = 24
"""A column with fewer values is multiplied as quickly."""
LEAST_ONE_HOT = 128
"""So is a table with fewer such inputs in all."""


class Lookup(NamedTuple):
    columns: np.ndarray
    """The columns whose weights are looked up."""
    first: np.ndarray
    """Each one's first input. Its codes count on from there."""
    sizes: np.ndarray
    others: np.ndarray
    """The inputs that are still multiplied."""

    def weights_for(self, weights: Weights, dense: Array, scales: Array | None = None) -> Weights:
        """The network for these rows, whose first layer multiplies the other inputs alone.

        Its bias has a row for each, with the weights of that row's categories times `scales`.
        """
        codes = dense[:, self.columns].astype(np.int32)
        is_known = (codes >= 0) & (codes < self.sizes)
        inputs = self.first + codes * is_known
        scales = is_known if scales is None else is_known * scales
        layer, bias = weights["hidden0.weight"], weights["hidden0.bias"]
        for at in range(len(self.columns)):
            bias = bias + layer[inputs[:, at]] * scales[:, at, None]
        return {**weights, "hidden0.weight": layer[self.others], "hidden0.bias": bias}


def with_lookup(expansion: Expansion | None, inputs: int) -> tuple[Expansion | None, Lookup | None]:
    """The expansion of the inputs that are multiplied, and a lookup if one pays."""
    if expansion is None or inputs > len(expansion.source):  # It has sparse inputs.
        return expansion, None
    hot = np.flatnonzero(~np.isnan(expansion.match))
    columns, first, sizes = np.unique(expansion.source[hot], return_index=True, return_counts=True)
    is_large = sizes >= LEAST_VALUES
    if sizes[is_large].sum() < LEAST_ONE_HOT:
        return expansion, None
    looked_up = hot[np.isin(expansion.source[hot], columns[is_large])]
    others = np.setdiff1d(np.arange(inputs), looked_up)
    # Inputs that are always 0 round up the width, so that similar tables share a compilation.
    spare = (0, -len(others) % 64 if len(others) else 64)
    multiplied = Expansion._make(np.pad(part[others], spare) for part in expansion)
    multiplied.match[len(others) :] = np.nan
    parts = columns[is_large], hot[first[is_large]], sizes[is_large], np.pad(others, spare)
    return multiplied, Lookup._make(part.astype(np.int32) for part in parts)
