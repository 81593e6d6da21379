"""The first layer for many rows, with each category's weights looked up and not multiplied.

Ports and TCP histories make a thousand one-hot inputs, of which a row lights one a column.
"""

from typing import NamedTuple

import numpy as np

from qtriage.qlearning.network import Architecture, forward
from qtriage.qlearning.states import EncodedRows, Expansion, SparseShape, states

LEAST_ONE_HOT = 128
"""Fewer such inputs are multiplied as quickly."""


class Lookup(NamedTuple):
    expansion: Expansion
    """Of the other inputs."""
    weights: dict[str, np.ndarray]
    """Whose first layer has those inputs alone."""
    tables: dict[int, np.ndarray]
    """By a category's column: the weights of each code, and last the zeros of an unknown one."""

    @classmethod
    def of(cls, expansion: Expansion | None, weights: dict[str, np.ndarray]) -> "Lookup | None":
        first = weights["hidden0.weight"]
        if expansion is None or len(first) > len(expansion.source):  # It has sparse inputs.
            return None
        is_hot = ~np.isnan(expansion.match)
        if is_hot.sum() < LEAST_ONE_HOT:
            return None
        tables = {
            int(column): np.pad(first[is_hot & (expansion.source == column)], [(0, 1), (0, 0)])
            for column in np.unique(expansion.source[is_hot])
        }
        others = Expansion._make(part[~is_hot] for part in expansion)
        return cls(others, weights | {"hidden0.weight": first[~is_hot]}, tables)

    def outputs(
        self, architecture: Architecture, rows: EncodedRows, batch: np.ndarray
    ) -> np.ndarray:
        bias = np.tile(self.weights["hidden0.bias"], (len(batch), 1))
        for column, table in self.tables.items():
            bias += table.take(rows.dense[batch, column].astype(np.intp), axis=0)
        inputs = states(rows, batch, self.expansion, SparseShape())
        return np.asarray(forward(architecture, self.weights | {"hidden0.bias": bias}, inputs))
