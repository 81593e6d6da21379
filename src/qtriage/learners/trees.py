"""The boosted-tree learner: XGBoost on the inputs that the Q-networks get."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta, Struct
from msgspec.structs import asdict

from qtriage.encoders.categories import MAX_CATEGORIES
from qtriage.encoders.table import TableEncoder
from qtriage.learners.checking import checked, checked_seed
from qtriage.learners.dqn_settings import plain
from qtriage.learners.examples import Examples, Fitted, Progress
from qtriage.learners.leaning import USUAL_EXPONENT
from qtriage.learners.sampling import budget_note, within_budget
from qtriage.models.model import Label
from qtriage.models.trees import TreeScorer, input_types, tree_inputs
from qtriage.qlearning import rewards
from qtriage.qlearning.settings import Count, CountOrZero, NonNegative, Positive, Share
from qtriage.readers.table import Kind

Flavour = Literal["trees", "xgboost"]
"""Our defaults and class-aware decisions, or XGBoost as it comes."""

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


class TreeLearner(Struct, frozen=True):
    given: dict[str, Any]
    flavour: Flavour = "trees"
    seed: int = 0

    @classmethod
    def configure(cls, flavour: Flavour = "trees", seed: int = 0, **settings: Any) -> "TreeLearner":
        """Check the settings, of which None means the default. Raises SettingsError."""
        given = plain({name: value for name, value in settings.items() if value is not None})
        checked(given, TreeSettings)
        return cls(given, flavour, checked_seed(seed))

    def describe(self) -> dict[str, Any]:
        return {"model": self.flavour, "seed": self.seed, **self.given}

    def check(self, kinds: Mapping[str, Kind], classes: list[Label]) -> None:
        """Trees take any columns and classes."""

    def fit(self, examples: Examples, progress: Progress | None = None) -> Fitted:
        ours, total = self.flavour == "trees", len(examples)
        budget = self.given.get("max_rows", max(_AMPLE_ROWS, total // 2) if ours else total)
        examples, _ = within_budget(examples, examples.keys(self.seed), budget)
        encoder, rows = TableEncoder.fit(
            examples.features, examples.kinds, examples.labels, scaling="none"
        )
        inputs, types = tree_inputs(encoder, rows), input_types(encoder, rows)
        settings = checked((_defaults(*inputs.shape) if ours else {}) | self.given, TreeSettings)
        present, labels = np.unique(examples.labels, return_inverse=True)
        counts = examples.counts()
        odds = counts[present] ** settings.balance
        weights = examples.weights / odds[labels]
        trees = _boost(inputs, types, labels, weights / weights.mean(), settings, self.seed)
        table = rewards.power(counts, USUAL_EXPONENT) if ours else rewards.binary(counts)
        notes = [budget_note(len(examples), total)] if len(examples) < total else []
        scorer = TreeScorer(encoder, trees, present, odds, table)
        return Fitted(scorer, notes + encoder.omissions(examples.kinds))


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
