"""Novelty: how unlike the training rows a row is, as its rank among held-out ones.

Two signs are joined by Fisher's method: the distance to the nearest centre of a clustering, and
the model's doubt. A new family shows in one or the other, and neither alone finds as many.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl
from msgspec import Struct

from qtriage.data.examples import Examples
from qtriage.decision.distance import Space, first_of_each, nearest
from qtriage.decision.scores import HeldOut
from qtriage.decision.tail import Tail
from qtriage.encoders.hashing import mix, unit_interval
from qtriage.qlearning.order import weighted_pass

CENTRES = 128
LEAST_ROWS = 8
"""Each centre is the mean of at least this many different rows, so that none is a training row."""
STRANGE_SHARE = 0.01
"""Of rows like the training rows, this share counts as strange."""
STRANGE_SURPRISE = float(-np.log(STRANGE_SHARE))
LEAST_DOUBT, MOST_FROM_DOUBT = 1e-5, 4.0
"""Doubt adds at most this surprise, so that it makes no row strange that lies near a centre."""
NOVELTY_DECIMALS = 12
"""Enough to keep the order of rows that lie beyond all the held-out ones."""

_CLUSTERED_ROWS, _RANKED_ROWS, _LEAST_SAMPLE = 3072, 2048, 1024
_SAMPLED_CELLS, _CELLS_OF_A_CALL = 2**20, 16
_LEAST_SCORED_ROWS, _HELD_OUT_SHARE = 40, 0.2
_ROUNDS, _ROWS_AT_ONCE = 2, 2048
_DOUBT_BLUR, _JOINT_BLUR = 0.25, 0.15
"""A model trains on after its held-out rows were scored. Without a blur, the least change in its
doubt could carry a row with many copies, and so all of them, past every held-out row."""
_SLOW_PAST = float(np.log(1000))


class Novelty(Struct, frozen=True):
    space: Space
    centres: np.ndarray
    distance: Tail
    """Of the squared distance to the nearest centre."""
    doubt: Tail | None = None
    joint: Tail | None = None
    """Of the sum of both surprises. A learner that scores no held-out rows has neither."""

    @classmethod
    def fit(
        cls,
        examples: Examples,
        seed: int = 0,
        scores: HeldOut | None = None,
        scored_keys: np.ndarray | None = None,
    ) -> "Novelty | None":
        """`scored_keys` name the rows of `scores` among ``examples.keys(seed)``.

        None where the rows are too few.
        """
        keys, size = examples.keys(seed), _sample_size(examples)
        if scores is None or scored_keys is None or len(scored_keys) < _LEAST_SCORED_ROWS:
            scores, scored_keys = None, keys
        weights = examples.weights if scores is None else scores.weights
        held, places = _held_out(keys, scored_keys, weights, min(size, _RANKED_ROWS))
        drawn = _drawn(examples, keys, held, min(size, _CLUSTERED_ROWS))
        if len(drawn) < LEAST_ROWS:
            return None
        sample = examples.features[np.append(drawn, held)]
        space = Space.fit(sample.head(len(drawn)), examples.kinds, examples.labels[drawn])
        points = space.points(sample)
        distinct = first_of_each(points[: len(drawn)])
        if len(distinct) < LEAST_ROWS:
            return None
        centres = _centres(points[distinct], examples.labels[drawn[distinct]])
        _, distances = nearest(points[len(drawn) :], centres)
        distance = Tail.fit(distances, resolution=1e-5)
        if scores is None:
            return cls(space, centres, distance)
        probabilities = scores.probabilities[places]
        blur = 2 * unit_interval(mix(np.arange(len(held), dtype=np.uint64), 0)) - 1
        doubt = Tail.fit(_log_doubts(probabilities) + _DOUBT_BLUR * blur, resolution=1e-2)
        both = distance.surprise(distances) + _doubts_part(doubt, probabilities)
        joint = Tail.fit(both * (1 + _JOINT_BLUR * blur), resolution=1e-2)
        return cls(space, centres, distance, doubt, joint)

    def distances(self, features: pl.DataFrame) -> np.ndarray:
        """Each row's squared distance to the nearest centre."""
        parts = features.iter_slices(_ROWS_AT_ONCE) if features.height else [features]
        return np.concatenate([nearest(self.space.points(part), self.centres)[1] for part in parts])

    def surprise(self, features: pl.DataFrame, probabilities: np.ndarray) -> np.ndarray:
        far = self.distance.surprise(self.distances(features))
        if self.doubt is None or self.joint is None:
            return far
        return self.joint.surprise(far + _doubts_part(self.doubt, probabilities))


def mean_surprise(
    novelties: Sequence[Novelty], features: pl.DataFrame, probabilities: np.ndarray
) -> np.ndarray:
    """Over a model's shards. Without any, no row surprises."""
    each = (novelty.surprise(features, probabilities) for novelty in novelties)
    return sum(each, np.zeros(features.height)) / max(1, len(novelties))


def as_rank(surprises: np.ndarray) -> np.ndarray:
    """From 0 up to 1. Past 0.999 it nears 1 slowly, so that a few digits keep the order.

    >>> as_rank(np.array([0, np.log(2), np.log(100), 100, 101])).round(7).tolist()
    [0.0, 0.5, 0.99, 0.9999894, 0.9999895]
    """
    beyond = np.maximum(surprises - _SLOW_PAST, 0)
    return np.asarray(1 - np.exp(beyond - surprises) / (1 + beyond))


def _log_doubts(probabilities: np.ndarray) -> np.ndarray:
    return np.asarray(np.log(1 - probabilities.max(axis=1).astype(np.float64) + LEAST_DOUBT))


def _doubts_part(doubt: Tail, probabilities: np.ndarray) -> np.ndarray:
    return doubt.surprise(_log_doubts(probabilities)).clip(max=MOST_FROM_DOUBT)


def _sample_size(examples: Examples) -> int:
    """Fewer of wide rows and long traces, which bounds what this adds to every fit."""
    lists = [name for name, kind in examples.kinds.items() if kind in ("calls", "sparse")]
    items = sum(int(examples.features[name].list.len().sum()) for name in lists)
    cells = len(examples.kinds) + _CELLS_OF_A_CALL * items // len(examples)
    return max(_LEAST_SAMPLE, _SAMPLED_CELLS // cells)


def _held_out(
    keys: np.ndarray, offered: np.ndarray, weights: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """A fair sample of the rows with the `offered` keys, and where each stands among those."""
    size = max(1, min(size, len(offered), round(_HELD_OUT_SHARE * len(keys))))
    order = np.argsort(offered)
    places = order[weighted_pass(weights[order], size)]
    rows = np.flatnonzero(pl.Series(keys).is_in(pl.Series(offered[places]).implode()))
    rows = rows[np.argsort(keys[rows])]
    return rows[np.searchsorted(keys[rows], offered[places])], places


def _drawn(examples: Examples, keys: np.ndarray, held: np.ndarray, size: int) -> np.ndarray:
    """Other rows, in random order. Rare classes get more than their share."""
    weights = examples.weights / np.sqrt(examples.counts[examples.labels])
    turns = -np.log1p(-unit_interval(mix(keys, 2))) / weights
    turns[held] = np.inf
    size = min(size, int(np.isfinite(turns).sum()))
    first = np.argpartition(turns, size)[:size]
    return first[np.argsort(keys[first])]


def _centres(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each class has centres of its own. Those too small for one are clustered together."""
    sizes = np.bincount(labels)
    groups = np.where(sizes[labels] >= LEAST_ROWS, labels, -1)
    numbers, sizes = np.unique(groups, return_counts=True)
    shares = CENTRES * np.sqrt(sizes) / np.sqrt(sizes).sum()
    return np.concatenate(
        [
            _k_means(points[groups == number], int(max(1, min(share, size // (2 * LEAST_ROWS)))))
            for number, size, share in zip(numbers, sizes, shares, strict=True)
            if size >= LEAST_ROWS
        ]
    )


def _k_means(points: np.ndarray, count: int) -> np.ndarray:
    """Lloyd's algorithm from the first points, dropping the clusters that are too small."""
    centres = points[:count]
    for _ in range(_ROUNDS):
        own, _ = nearest(points, centres)
        members = own == np.flatnonzero(np.bincount(own) >= LEAST_ROWS)[:, None]
        centres = (members / members.sum(axis=1, keepdims=True)).astype(np.float32) @ points
    return centres
