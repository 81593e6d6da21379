"""Boosted trees as arrays, which score a few rows before XGBoost could even be imported."""

from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
from msgspec import Struct

if TYPE_CHECKING:
    from xgboost import Booster


class _Tree(Struct):
    """As XGBoost's JSON has it. A leaf has no children, and its value stands as its condition."""

    left_children: list[int]
    right_children: list[int]
    split_indices: list[int]
    split_conditions: list[float]
    split_type: list[int]
    default_left: list[int]
    categories: list[int]
    categories_nodes: list[int]


class Forest(Struct, frozen=True):
    """All trees' nodes, end to end. A leaf is its own child, so a walk may go on past it."""

    roots: np.ndarray
    """(rounds, margins)."""
    children: np.ndarray
    """(nodes, 2): left and right."""
    inputs: np.ndarray
    conditions: np.ndarray
    """A row goes right from this number up, or with this category. For a leaf, its value."""
    categorical: np.ndarray
    missing_right: np.ndarray
    depth: int

    @classmethod
    def of(cls, booster: "Booster") -> "Forest | None":
        """None for trees that split on sets of categories, or grow several at a time."""
        saved = msgspec.json.decode(booster.save_raw("json"))["learner"]["gradient_booster"][
            "model"
        ]
        trees = msgspec.convert(saved["trees"], list[_Tree])
        one_hot = all(len(tree.categories) == len(tree.categories_nodes) for tree in trees)
        if not one_hot or saved["gbtree_model_param"]["num_parallel_tree"] != "1":
            return None

        def joined(field: str, dtype: Any) -> np.ndarray:
            return np.array([value for tree in trees for value in getattr(tree, field)], dtype)

        sizes = np.array([len(tree.left_children) for tree in trees])
        roots = (np.cumsum(sizes) - sizes).astype(np.int32)
        within = np.column_stack(
            [joined(f"{side}_children", np.int32) for side in ("left", "right")]
        )
        own = np.arange(len(within), dtype=np.int32)[:, None]
        children = np.where(within < 0, own, within + np.repeat(roots, sizes)[:, None])
        conditions = joined("split_conditions", np.float32)
        categorical = (joined("split_type", np.uint8) == 1) & (within[:, 0] >= 0)
        starts = np.repeat(roots, [len(tree.categories) for tree in trees])
        named = joined("categories_nodes", np.int32) + starts
        splits = categorical[named]  # A pruned node keeps its category.
        conditions[named[splits]] = joined("categories", np.float32)[splits]
        return cls(
            roots=roots.reshape(booster.num_boosted_rounds(), -1),
            children=children,
            inputs=np.where(within[:, 0] < 0, 0, joined("split_indices", np.uint32)).astype(
                np.int32
            ),
            conditions=conditions,
            categorical=categorical,
            missing_right=joined("default_left", np.uint8) == 0,
            depth=len(levels(roots, children)) - 1,
        )

    def margins(self, inputs: np.ndarray, rounds: int) -> np.ndarray:
        """The sums of the leaves, bit for bit as XGBoost adds them up. NaN is a missing input."""
        starts = np.arange(len(inputs)) * inputs.shape[1]
        nodes = np.repeat(self.roots[:rounds, :, None], len(inputs), axis=2)
        for _ in range(self.depth):
            cells, conditions = (
                inputs.take(starts + self.inputs.take(nodes)),
                self.conditions.take(nodes),
            )
            right = np.where(self.categorical.take(nodes), cells == conditions, cells >= conditions)
            right |= np.isnan(cells) & self.missing_right.take(nodes)
            nodes = self.children.take(2 * nodes + right)
        return np.asarray(np.cumsum(self.conditions.take(nodes), axis=0)[-1].T)


def levels(roots: np.ndarray, children: np.ndarray) -> list[np.ndarray]:
    """The nodes that can be reached, depth by depth."""
    found = [roots]
    while len(inner := found[-1][children[found[-1], 0] != found[-1]]):
        found.append(children[inner].ravel())
    return found
