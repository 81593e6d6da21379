"""The boosted-tree learner: XGBoost on the inputs that the Q-networks get."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from msgspec.structs import asdict, replace

from qtriage.data.examples import Examples
from qtriage.data.sampling import budget_note, class_sample, distinct_sample, within_budget
from qtriage.decision.fitting import Evidence
from qtriage.decision.reward import CLASS_WEIGHTS, LIKELIEST_CLASS
from qtriage.encoders.table import TableEncoder
from qtriage.models.protocol import Fitted, Learner
from qtriage.models.settings import checked
from qtriage.models.trees.scorer import TreeScorer, booster_margins, input_types, tree_inputs
from qtriage.models.trees.settings import TreeSettings, default_rows, defaults
from qtriage.progress import Progress

if TYPE_CHECKING:
    from xgboost import Booster

_REJOINED_SHARE = 0.3
"""Of the rounds: the last, which learn from the held-out rows too."""
_SPARSE_SHARE = 0.2
"""Where fewer of the numbers are not 0, a sparse matrix is several times quicker to boost."""


class Sample(NamedTuple):
    rows: np.ndarray
    weights: np.ndarray


class TreeLearner(Learner, frozen=True):
    """As "trees", under our defaults and class weights. As "xgboost", under its own."""

    def check_settings(self) -> None:
        checked(self.given, TreeSettings)

    def fit(self, examples: Examples, progress: Progress | None = None) -> Fitted:
        ordered, _ = within_budget(examples, self.seed, len(examples))
        return self.fit_holding_out(ordered, np.zeros(len(examples), bool), 1, progress)[0]

    def fit_holding_out(
        self, examples: Examples, held: np.ndarray, stages: int, progress: Progress | None = None
    ) -> tuple[Fitted, np.ndarray]:
        ours = self.model == "trees"
        whole = self._sample(examples, np.arange(len(examples)))
        early = self._sample(examples, np.flatnonzero(~held)) if held.any() else whole
        needed = held.copy()
        needed[whole.rows] = needed[early.rows] = True
        used, places = examples.take(np.flatnonzero(needed)), np.cumsum(needed) - 1
        encoder, rows = TableEncoder.fit(used.features, used.kinds, used.labels, scaling="none")
        zeros_missing = ours and np.count_nonzero(rows.dense) < _SPARSE_SHARE * rows.dense.size
        inputs = tree_inputs(encoder, rows, zeros_missing)

        present, labels = np.unique(used.labels, return_inverse=True)
        shape = len(whole.rows), inputs.shape[1], inputs.size / len(used), len(present)
        settings = checked((defaults(*shape) if ours else {}) | self.given, TreeSettings)
        odds = examples.counts[present] ** settings.balance
        boosting = _Boosting(inputs, input_types(encoder, rows), labels, odds, settings, self.seed)
        scorer = TreeScorer(
            encoder, np.zeros(0), present, odds, len(examples.classes), bool(zeros_missing)
        )

        rejoined = int(_REJOINED_SHARE * settings.n_estimators) if held.any() else 0
        first_rounds = settings.n_estimators - rejoined
        booster = boosting.boost(places[early.rows], early.weights, first_rounds, progress)
        scores = np.zeros((stages, np.count_nonzero(held), len(examples.classes)))
        for stage in range(stages if held.any() else 0):
            end = -(-first_rounds * (stage + 1) // stages)
            scores[stage] = scorer.probabilities(
                booster_margins(booster, inputs[places[held]], end)
            )
        if rejoined:
            booster = boosting.boost(places[whole.rows], whole.weights, rejoined, progress)

        notes = encoder.omissions(examples.kinds)
        if len(examples) > self.given.get("max_rows", len(examples)):
            notes.insert(0, budget_note(len(whole.rows), len(examples)))
        trees = np.frombuffer(bytes(booster.save_raw("ubj")), np.uint8)
        evidence = Evidence(CLASS_WEIGHTS if ours else LIKELIEST_CLASS)
        return Fitted(replace(scorer, trees=trees).with_forest(booster), evidence, notes), scores

    def _sample(self, examples: Examples, rows: np.ndarray) -> Sample:
        if self.model == "trees":
            usual = default_rows(len(np.unique(examples.hashes)))
            return Sample(*distinct_sample(examples, rows, self.given.get("max_rows", usual)))
        budget = self.given.get("max_rows", len(rows))
        kept, weights = class_sample(examples.labels[rows], examples.weights[rows], budget)
        return Sample(rows[kept], weights)


class _Boosting:
    """One booster, which can go on with other rows under the bins of the first."""

    def __init__(
        self,
        inputs: Any,
        types: list[str],
        labels: np.ndarray,
        odds: np.ndarray,
        settings: TreeSettings,
        seed: int,
    ) -> None:
        self._inputs, self._types, self._labels, self._odds = inputs, types, labels, odds
        own = {"balance": None, "max_rows": None, "n_estimators": None}
        self._native = {name: v for name, v in (asdict(settings) | own).items() if v is not None}
        self._native |= {"nthread": 1, "seed": seed % 2**31, "verbosity": 0}
        if len(odds) > 2:
            self._native |= {"objective": "multi:softprob", "num_class": len(odds)}
        else:
            self._native["objective"] = "binary:logistic"
        if len(odds) == 1:  # The share that XGBoost would start from has no logit.
            self._native["base_score"] = 0.5
        self._first: Any = None
        self._booster: Booster | None = None

    def boost(
        self, rows: np.ndarray, weights: np.ndarray, rounds: int, progress: Progress | None
    ) -> "Booster":
        import xgboost

        weights = weights / self._odds[self._labels[rows]]
        data = {"data": self._inputs[rows], "label": self._labels[rows], "nthread": 1}
        if "c" in self._types:  # XGBoost compares the types anew in each round.
            data |= {"feature_types": self._types, "enable_categorical": True}
        with xgboost.config_context(nthread=1):
            if self._native.get("tree_method") == "approx":
                matrix = xgboost.DMatrix(**data, weight=weights / weights.mean())
            else:
                bins = {"max_bin": self._native.get("max_bin"), "ref": self._first}
                matrix = xgboost.QuantileDMatrix(**data, **bins, weight=weights / weights.mean())
        self._first = matrix if self._first is None else self._first
        booster = xgboost.Booster(self._native, [matrix], self._booster)
        done = booster.num_boosted_rounds() if self._booster else 0
        for round in range(done, done + rounds):
            booster.update(matrix, round)
            if progress:
                progress(round + 1, done + rounds)
        self._booster = booster
        return booster


LEARNER = TreeLearner
