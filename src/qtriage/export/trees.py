"""Boosted trees as ONNX's TreeEnsembleRegressor."""

import numpy as np

from qtriage.encoders.tokens import UNKNOWN
from qtriage.export.graph import Tensor
from qtriage.models.calibration import ABSENT
from qtriage.models.trees.forest import Forest, levels
from qtriage.models.trees.scorer import TreeScorer


def tree_probabilities(scorer: TreeScorer, cells: Tensor, rounds: int) -> Tensor:
    """`cells` are the encoder's numbers and category codes."""
    assert scorer.forest is not None
    assert scorer.intercepts is not None
    codes = len(scorer.encoder.categories)
    numbers = scorer.booster.num_features() - codes
    absent = [0 if scorer.zeros_missing else np.nan] * numbers + [UNKNOWN] * codes
    margins = _margins(scorer.forest, cells.unless(cells.test("Equal", absent), np.nan), rounds)
    # A single margin is that of the second class.
    spread, present = np.zeros((len(scorer.intercepts), scorer.classes)), scorer.present
    own = present if len(present) > 2 else present[1:]
    spread[np.arange(len(own)), own] = 1
    offsets = np.full(scorer.classes, ABSENT)
    offsets[present] = np.log(scorer.odds)
    return ((margins + scorer.intercepts).cast(np.float64) @ spread + offsets).op("Softmax")


def _margins(forest: Forest, inputs: Tensor, rounds: int) -> Tensor:
    roots, width = forest.roots[:rounds].ravel(), forest.roots.shape[1]
    nodes = np.sort(np.concatenate(levels(roots, forest.children)))
    trees = np.searchsorted(roots, nodes, side="right") - 1
    is_leaf = forest.children[nodes, 0] == nodes
    left, right = np.where(is_leaf, 0, forest.children[nodes].T - roots[trees])
    modes = np.where(forest.categorical[nodes], "BRANCH_EQ", "BRANCH_GTE")
    own, conditions = nodes - roots[trees], forest.conditions[nodes]
    attributes = {
        "nodes_treeids": trees,
        "nodes_nodeids": own,
        "nodes_featureids": forest.inputs[nodes],
        "nodes_modes": np.where(is_leaf, "LEAF", modes),
        "nodes_values": conditions,
        "nodes_truenodeids": right,
        "nodes_falsenodeids": left,
        "nodes_missing_value_tracks_true": forest.missing_right[nodes].astype(int),
        "target_treeids": trees[is_leaf],
        "target_nodeids": own[is_leaf],
        "target_ids": trees[is_leaf] % width,
        "target_weights": conditions[is_leaf],
    }
    lists = {name: values.tolist() for name, values in attributes.items()}
    return inputs.op("TreeEnsembleRegressor", domain="ai.onnx.ml", n_targets=width, **lists)
