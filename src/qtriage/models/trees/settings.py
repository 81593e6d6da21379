"""The settings of boosted trees, and our defaults, which follow the data."""

import math
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta, Struct

from qtriage.encoders.categories import MAX_CATEGORIES
from qtriage.qlearning.settings import Count, CountOrZero, NonNegative, Positive, Share

_WORK = 6e8
"""About a second of one core, in the units of `defaults`."""


class TreeSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Two settings of ours, and XGBoost's under their own names. None leaves one to XGBoost."""

    balance: Share = 0.0
    max_rows: Count | None = None

    n_estimators: Count = 100
    learning_rate: Positive | None = None
    max_depth: CountOrZero | None = None
    max_leaves: CountOrZero | None = None
    grow_policy: Literal["depthwise", "lossguide"] | None = None
    tree_method: Literal["auto", "hist", "approx"] | None = None
    max_bin: Annotated[int, Meta(ge=2, le=2**16)] | None = None
    min_child_weight: NonNegative | None = None
    max_delta_step: NonNegative | None = None
    gamma: NonNegative | None = None
    reg_alpha: NonNegative | None = None
    reg_lambda: NonNegative | None = None
    subsample: Share | None = None
    colsample_bytree: Share | None = None
    colsample_bylevel: Share | None = None
    colsample_bynode: Share | None = None
    num_parallel_tree: Count | None = None
    scale_pos_weight: Positive | None = None
    max_cat_to_onehot: Count | None = None
    max_cat_threshold: Count | None = None


def default_rows(distinct_rows: int) -> int:
    """Past 10,000 different rows, the largest classes are thinned out."""
    return round(100 * math.sqrt(distinct_rows))


def defaults(rows: int, inputs: int, filled: float, classes: int) -> dict[str, Any]:
    """Chosen on validation rows of the benchmark's training files.

    A table that is cheap to boost gets more rounds, of smaller steps. Of its `inputs`, a row has
    `filled` that are not missing.
    """
    trees = classes if classes > 2 else 1
    rounds = int(np.clip(_WORK / (trees * (rows * (filled + 40) + 200 * inputs)), 40, 150))
    return {
        "balance": 0.25,
        "n_estimators": rounds,
        "learning_rate": 2.2 / rounds**0.5,
        "max_cat_to_onehot": MAX_CATEGORIES + 1,  # Splits on sets of categories overfit.
        "max_depth": 6,
        # A leaf may rest on a few rare rows, but moves the odds by bounded steps.
        "min_child_weight": 0.03,
        "reg_lambda": 0.3,
        "max_delta_step": 2.0,
        "colsample_bynode": min(1.0, (20 / inputs) ** (1 / 3)),
    }
