"""Which rows to label: those whose labels would settle the most rows that are unsure or new.

Each row has a need for a label, which a like row's label meets in part. Rows are chosen one by one
for the need that they meet and no earlier one has: greedy facility location.
"""

import heapq
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from qtriage.analyst.inputs import model_of, tables_of
from qtriage.analyst.rows import Batch, Batches, Naming, for_naming, without_idle_place
from qtriage.decision.distance import nearest, squared_distances
from qtriage.decision.novelty import STRANGE_SHARE
from qtriage.decision.policy import STRANGE
from qtriage.decision.scores import NO_CALLS, UNKNOWN_CALLS
from qtriage.docstrings import with_shared_parameters
from qtriage.encoders.hashing import hash_rows, unit_interval
from qtriage.errors import SettingsError
from qtriage.models.model import Model
from qtriage.pipeline.scoring import Verdicts
from qtriage.readers import ReadOptions, Table
from qtriage.readers.side.worksheet import LABEL, STANDS_FOR
from qtriage.wording import counted

MOST_SUGGESTIONS = 2000
NEED_OF_A_NEW_ROW = 0.2
"""Beside 1 for a row on the boundary. More made the labels less useful where nothing was new."""
NEIGHBOUR = 10
"""Rows are alike within the median distance to this nearest neighbour."""

_KEPT_ROWS, _CANDIDATES = 16_384, 2048
_NOVELTY_POWER, _LEAST_NEED = 50, 1e-6
_EVEN_CHANCE = 0.02
"""Added to each row's need when rows are sampled, so that the sure ones can be counted too."""
_UNSURE = 0.1
_COLUMNS = ["prediction", "confidence", "novelty", "reason", STANDS_FOR, LABEL]


class Suggestions(NamedTuple):
    frame: pl.DataFrame
    rows: int
    notes: list[str]


@with_shared_parameters
def suggest(model: Any, data: Any, *, budget: int, **options: Any) -> pl.DataFrame:
    """Choose the rows that are most worth labelling: unsure or new, and unlike each other.

    Parameters
    ----------
    $model
    $data
    budget : int
        How many rows to choose, up to 2,000. No two of them are copies.
    $options

    Returns
    -------
    polars.DataFrame
        The most useful row first.
        A line names its row by its id or, lacking one, in ``row``, which counts from 1.

        - ``place``: the file and the row's number in it, where rows have no id, or one that only
          counts them.
        - ``prediction``, ``confidence`` and ``novelty``: what the model makes of it.
        - ``reason``: the two classes that the model cannot decide between, or that the row is new.
        - ``stands_for``: the rows that are like this one and nearer to no other suggestion, itself
          included. Past 16,384 different rows, an estimate.
        - ``label``: empty, for the analyst.

    Examples
    --------
    >>> import polars as pl
    >>> import qtriage
    >>> flows = pl.DataFrame({"duration": [at / 100 + 30 * (at % 2) for at in range(100)]})
    >>> labels = ["scan", "benign"] * 50
    >>> model = qtriage.DQNClassifier().fit(flows, labels)
    >>> new = pl.DataFrame({"duration": [0.5, 6.0, 30.5]})
    >>> qtriage.suggest(model, new, budget=1)["row"].item()
    2
    """
    trained, reading = model_of(model), for_naming(ReadOptions(**options))
    return choose(trained, tables_of(trained, data, reading), budget, reading).frame


def choose(model: Model, tables: Iterable[Table], budget: int, reading: ReadOptions) -> Suggestions:
    if not 1 <= budget <= MOST_SUGGESTIONS:
        raise SettingsError(f"The budget is from 1 to {MOST_SUGGESTIONS:,} rows, not {budget}.")
    sample, batches = _Sample(model), Batches(model, tables, Naming(model, reading, _COLUMNS))
    for batch in batches:
        sample.add(batch)
    chosen, alike = sample.choose(budget)
    facts = sample.facts[chosen]
    lines = sample.names[chosen].with_columns(
        facts["prediction"],
        facts["confidence"].round(4),
        facts["novelty"].round(6),
        _reasons(model, facts),
        pl.Series(STANDS_FOR, alike),
        pl.lit(None, pl.String).alias(LABEL),
    )
    notes = batches.notes()
    if len(chosen) < budget:
        notes.append(f"The data has only {counted(len(chosen), 'different row')} to learn from.")
    return Suggestions(without_idle_place(lines), batches.rows, notes)


class _Sample:
    """A bounded priority sample (Duffield and others) of the different rows, with their copies."""

    def __init__(self, model: Model) -> None:
        self._model, self._space = model, model.novelties()[0].space
        self.names, self.facts = pl.DataFrame(), pl.DataFrame()
        self._points = np.zeros((0, self._space.dimensions), np.float32)
        self._bar = 0.0
        """The highest priority that was turned away."""

    def add(self, batch: Batch) -> None:
        hashes, firsts, copies = np.unique(
            hash_rows(batch.features), return_index=True, return_counts=True
        )
        features = batch.features[firsts]
        facts = _facts(self._model, features).with_columns(hash=hashes, copies=copies)
        facts = facts.with_columns(draw=1 - unit_interval(hashes))
        held = self.facts.height
        joined = pl.concat([self.facts, facts] if held else [facts]).with_row_index("at")
        joined = joined.with_columns(pl.sum("copies").over("hash"))
        joined = joined.filter(pl.col("hash").is_first_distinct(), pl.col("need") > 0)
        priority = (pl.col("need") + _EVEN_CHANCE) * pl.col("copies") / pl.col("draw")
        joined = joined.with_columns(priority=priority).sort("priority", "hash", descending=True)
        if joined.height > _KEPT_ROWS:
            self._bar = max(self._bar, joined["priority"][_KEPT_ROWS])
        kept = joined.head(_KEPT_ROWS).sort("at")
        places = kept["at"].to_numpy().astype(np.intp)
        old, new = places[places < held], places[places >= held] - held
        names = batch.names[firsts[new]]
        self.names = pl.concat([self.names[old], names]) if held else names
        self._points = np.concatenate([self._points[old], self._space.points(features[new])])
        self.facts = kept.drop("at", "priority")

    def choose(self, budget: int) -> tuple[np.ndarray, np.ndarray]:
        """The chosen rows, and how many rows are like each and nearer to no other."""
        need, copies = self.facts["need"].to_numpy(), self.facts["copies"].to_numpy()
        if not len(need):
            return np.zeros(0, np.intp), np.zeros(0, np.int64)
        rows = np.maximum(copies, self._bar / (need + _EVEN_CHANCE))
        ranked = np.lexsort((self.facts["hash"].to_numpy(), -need * rows))
        candidates = ranked[: max(_CANDIDATES, 2 * budget)]
        points = self._points[candidates]
        distances = squared_distances(points, points)
        neighbour = min(NEIGHBOUR, len(points) - 1)
        reach = max(float(np.median(np.partition(distances, neighbour)[:, neighbour])), 1e-4)
        likeness = np.exp(distances / np.float32(-reach), out=distances)
        chosen = candidates[
            _covering(likeness, (need * rows)[candidates], need[candidates], budget)
        ]

        owners, gaps = nearest(self._points, self._points[chosen])
        owners[chosen], rows[chosen] = np.arange(len(chosen)), copies[chosen]
        alike = np.bincount(owners, rows * (gaps <= reach), len(chosen))
        return chosen, alike.round().astype(np.int64)


def _facts(model: Model, features: pl.DataFrame) -> pl.DataFrame:
    """What the model makes of each row, and the row's need for a label."""
    verdicts = Verdicts.of(model, features)
    probabilities, review = verdicts.scores.probabilities, verdicts.scores.review
    novelty = model.novelty(features, probabilities)
    # The boundary that counts is that of the decision, which leans to the rare classes.
    rewards = model.policy.rewards
    leaning = probabilities * (1 if rewards is None else np.ptp(rewards, axis=1) + 1e-12)
    leaning = np.column_stack([leaning / leaning.sum(axis=1, keepdims=True), 0 * novelty])
    order = np.argsort(-leaning, axis=1, kind="stable")[:, :2]
    first, second = np.take_along_axis(leaning, order, axis=1).T
    doubt = (1 - (first - second)).clip(0)
    has_new_calls = review.eq_missing(UNKNOWN_CALLS).to_numpy()
    newness = np.maximum(novelty**_NOVELTY_POWER, has_new_calls)
    need = doubt + NEED_OF_A_NEW_ROW * newness + _LEAST_NEED * (1 + novelty)
    is_empty = verdicts.oddities.blank | review.eq_missing(NO_CALLS).to_numpy()
    return pl.DataFrame(
        {
            "prediction": verdicts.predictions,
            "confidence": verdicts.confidence,
            "novelty": novelty,
            "need": np.where(is_empty, 0, need),
            "doubt": doubt,
            "has_new_calls": has_new_calls,
            "first": order[:, 0],
            "second": order[:, 1],
        }
    )


def _covering(likeness: np.ndarray, needs: np.ndarray, own: np.ndarray, budget: int) -> list[int]:
    """A row's gain only falls as others are chosen, so most gains need not be worked out again."""
    needs, met = needs.astype(np.float32), np.zeros(len(needs), np.float32)
    # A sure row amid unsure ones teaches less than one of those.
    worth = np.sqrt(own)
    heap = [(-gain, row) for row, gain in enumerate((likeness @ needs * worth).tolist())]
    heapq.heapify(heap)
    chosen: list[int] = []
    while heap and len(chosen) < budget:
        _, row = heapq.heappop(heap)
        gain = float(np.maximum(likeness[row] - met, 0) @ needs * worth[row])
        if heap and gain < -heap[0][0]:
            heapq.heappush(heap, (-gain, row))
        else:
            chosen.append(row)
            np.maximum(met, likeness[row], out=met)
    return chosen


def _reasons(model: Model, facts: pl.DataFrame) -> pl.Series:
    names = model.class_names

    def reason(row: dict[str, Any]) -> str:
        found = []
        if row["doubt"] >= _UNSURE:
            found.append(f"unsure between {names[row['first']]} and {names[row['second']]}")
        if row["has_new_calls"]:
            found.append(UNKNOWN_CALLS)
        elif row["novelty"] > 1 - STRANGE_SHARE:
            found.append(STRANGE)
        return "; ".join(found) or "fairly sure, but unlike the other suggestions"

    return pl.Series("reason", map(reason, facts.iter_rows(named=True)), pl.String)
