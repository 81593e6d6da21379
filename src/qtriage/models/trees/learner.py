"""The boosted-tree learner: XGBoost on the inputs that the Q-networks get."""

from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta, Struct
from msgspec.structs import asdict

from qtriage.data.examples import Examples
from qtriage.data.sampling import budget_note, within_budget
from qtriage.decision.fitting import Evidence
from qtriage.decision.reward import CLASS_WEIGHTS, LIKELIEST_CLASS
from qtriage.encoders.categories import MAX_CATEGORIES
from qtriage.encoders.table import TableEncoder
from qtriage.models.protocol import Fitted, Learner
from qtriage.models.settings import checked
from qtriage.models.trees.scorer import TreeScorer, input_types, tree_inputs
from qtriage.progress import Progress
from qtriage.qlearning.settings import Count, CountOrZero, NonNegative, Positive, Share

_AMPLE_ROWS = 50_000
"""Past this many rows, our default thins out the largest classes."""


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


class TreeLearner(Learner, frozen=True):
    """As "trees", under our defaults and class weights. As "xgboost", under its own."""

    def check_settings(self) -> None:
        checked(self.given, TreeSettings)

    def fit(self, examples: Examples, progress: Progress | None = None) -> Fitted:
        ours, total = self.model == "trees", len(examples)
        budget = self.given.get("max_rows", max(_AMPLE_ROWS, total // 2) if ours else total)
        examples, _ = within_budget(examples, examples.keys(self.seed), budget)
        encoder, rows = TableEncoder.fit(
            examples.features, examples.kinds, examples.labels, scaling="none"
        )
        inputs, types = tree_inputs(encoder, rows), input_types(encoder, rows)
        settings = checked((_defaults(*inputs.shape) if ours else {}) | self.given, TreeSettings)
        present, labels = np.unique(examples.labels, return_inverse=True)
        odds = examples.counts[present] ** settings.balance
        weights = examples.weights / odds[labels]
        trees = _boost(inputs, types, labels, weights / weights.mean(), settings, self.seed)
        notes = [budget_note(len(examples), total)] if len(examples) < total else []
        scorer = TreeScorer(encoder, trees, present, odds, len(examples.classes))
        evidence = Evidence(CLASS_WEIGHTS if ours else LIKELIEST_CLASS)
        return Fitted(scorer, evidence, notes + encoder.omissions(examples.kinds))


def _defaults(rows: int, inputs: int) -> dict[str, Any]:
    """Chosen on validation rows of the benchmark's training files."""
    rounds = 80 if rows < 16_384 else 40
    return {
        "balance": 0.5,
        "n_estimators": rounds,
        "learning_rate": 12 / rounds,
        "max_cat_to_onehot": MAX_CATEGORIES + 1,  # Splits on sets of categories overfit.
        "max_depth": 8,
        # A leaf may rest on a few rare rows, but moves the odds by bounded steps.
        "min_child_weight": 0.01,
        "reg_lambda": 0.1,
        "max_delta_step": 2.0,
        "colsample_bytree": float(np.clip(20 / inputs, 0.15, 1)),
    }


def _boost(
    inputs: Any,
    types: list[str],
    labels: np.ndarray,
    weights: np.ndarray,
    settings: TreeSettings,
    seed: int,
) -> np.ndarray:
    import xgboost

    classes = int(labels.max()) + 1
    native = asdict(settings) | {"balance": None, "max_rows": None}
    native = {name: value for name, value in native.items() if value is not None}
    rounds = native.pop("n_estimators")
    native |= {"nthread": 1, "seed": seed % 2**31, "verbosity": 0}
    if classes > 2:
        native |= {"objective": "multi:softprob", "num_class": classes}
    else:
        # With one class, the share that XGBoost would start from has no logit.
        native |= {"objective": "binary:logistic"} | ({"base_score": 0.5} if classes == 1 else {})
    matrix = xgboost.DMatrix(
        inputs, labels, weight=weights, feature_types=types, enable_categorical=True, nthread=1
    )
    return np.frombuffer(bytes(xgboost.train(native, matrix, rounds).save_raw("ubj")), np.uint8)


LEARNER = TreeLearner
