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
    """The settings of a fusion's trees: two of qtriage's, and XGBoost's under their own names.

    The defaults are those of the member ``"trees"``. Where none is given, and for the member
    ``"xgboost"``, XGBoost's own hold.

    Parameters
    ----------
    balance : float, default 0.25
        A row weighs its class's ``count ** -balance``. The probabilities are corrected for it.
    max_rows : int, optional
        Past this, the largest classes are thinned out. The default is 100 times the root of the
        distinct rows. Equal rows count as one, with their joint weight.
    n_estimators : int, optional
        The rounds of boosting: by default 40 to 150, more for a table that is cheap to boost.
    learning_rate : float, optional
        What each tree's values are multiplied by. The default is 2.2 over the root of the default
        rounds.
    max_depth : int, default 6
        The most splits from a tree's root to a leaf. 0 sets no limit.
    max_leaves : int, optional
        The most leaves of a tree. 0 sets no limit.
    grow_policy : {"depthwise", "lossguide"}, optional
        Split the nodes nearest to the root first, or those that gain most.
    tree_method : {"auto", "hist", "approx"}, optional
        How XGBoost looks for splits.
    max_bin : int, optional
        The most bins into which a numeric column is cut.
    min_child_weight : float, default 0.03
        The least sum of second derivatives in a leaf. It is low, so that a leaf may rest on a few
        rare rows.
    max_delta_step : float, default 2
        The most that one leaf may move the log-odds, before the learning rate.
    gamma : float, optional
        The least fall in the loss for which a node is split.
    reg_alpha : float, optional
        The L1 penalty on the leaves' values.
    reg_lambda : float, default 0.3
        The L2 penalty on the leaves' values.
    subsample : float, optional
        The share of the rows that each round sees.
    colsample_bytree : float, optional
        The share of the inputs that each tree may use.
    colsample_bylevel : float, optional
        The share of those that each level may use.
    colsample_bynode : float, optional
        The share of those that each split may use. The default is the cube root of 20 over the
        inputs, and at most 1.
    num_parallel_tree : int, optional
        The trees that are grown side by side in each round.
    scale_pos_weight : float, optional
        With two classes, the weight of the second one's rows.
    max_cat_to_onehot : int, default 513
        In a column with fewer categories, a split tests one category, and not a set of them.
    max_cat_threshold : int, optional
        The most categories that a split on a set of them considers.
    """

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
