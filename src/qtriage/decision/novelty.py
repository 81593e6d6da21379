"""Rows unlike any training data: those far from every centre of a k-means clustering."""

import numpy as np
import polars as pl
from msgspec import Struct
from msgspec.structs import replace

from qtriage.data.examples import Examples
from qtriage.data.sampling import MAX_ROWS, within_budget
from qtriage.encoders.hashing import hash_rows
from qtriage.encoders.table import TableEncoder
from qtriage.qlearning.order import weighted_pass

CENTRES = 256
STRANGE_SHARE = 0.01
"""Of rows like the training rows, this share lies beyond the limit."""
REACH = 3.0
"""Numbers count up to this many standard deviations, also beyond the range seen in training."""
LEAST_ROWS = 8
"""Each centre is the mean of at least this many different rows, so that none is a training row."""
_SAMPLED_ROWS, _ROUNDS, _BATCH = 8192, 8, 1024


class Novelty(Struct, frozen=True):
    encoder: TableEncoder
    centres: np.ndarray
    limit: float

    @classmethod
    def fit(cls, examples: Examples) -> "Novelty | None":
        """A fifth of the rows sets the limit. None where they are too few."""
        examples, _ = within_budget(examples, examples.keys(0), MAX_ROWS)
        features, labels, weights = examples.features, examples.labels, examples.weights
        held = np.arange(len(labels)) % 5 == 4
        # Rare classes get more than their share of the centres.
        evened = weights * np.bincount(labels, weights)[labels] ** -0.5
        drawn = np.unique(weighted_pass(evened * ~held, _SAMPLED_ROWS))
        distinct = drawn[np.unique(hash_rows(features[drawn]), return_index=True)[1]]
        if len(distinct) < LEAST_ROWS:
            return None
        encoder, _ = TableEncoder.fit(features[drawn], examples.kinds, labels[drawn])
        mean, reach = encoder.numbers.mean, REACH / encoder.numbers.scale
        numbers = replace(encoder.numbers, lowest=mean - reach, highest=mean + reach)
        encoder = replace(encoder, numbers=numbers)
        points = encoder.inputs(encoder.encode(features[distinct]).rows, np.arange(len(distinct)))
        unscaled = cls(encoder, _k_means(points), 1.0)
        tested = np.flatnonzero(held)
        tested = tested[weighted_pass(weights[tested], min(len(tested), _SAMPLED_ROWS))]
        limit = np.quantile(
            unscaled.distances(features[tested]), 1 - STRANGE_SHARE, method="higher"
        )
        # A little above a held-out row's distance, so that its duplicates are no ties.
        return replace(unscaled, limit=1.01 * float(limit) + 1e-3)

    def distances(self, features: pl.DataFrame) -> np.ndarray:
        """Each row's squared distance to the nearest centre, as a multiple of the limit."""
        rows, numbers = self.encoder.encode(features).rows, np.arange(features.height)
        batches = np.split(numbers, numbers[_BATCH::_BATCH])
        inputs = (self.encoder.inputs(rows, batch) for batch in batches)
        nearest = [_squared_distances(points, self.centres).min(axis=1) for points in inputs]
        return np.asarray(np.concatenate(nearest) / self.limit)


def _k_means(points: np.ndarray) -> np.ndarray:
    """Lloyd's algorithm from the first points, dropping the clusters that are too small."""
    centres = points[: min(CENTRES, max(1, len(points) // (2 * LEAST_ROWS)))]
    for _ in range(_ROUNDS):
        nearest = _squared_distances(points, centres).argmin(axis=1)
        members = nearest == np.flatnonzero(np.bincount(nearest) >= LEAST_ROWS)[:, None]
        centres = (members / members.sum(axis=1, keepdims=True)).astype(np.float32) @ points
    return centres


def _squared_distances(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    lengths = np.einsum("ij,ij->i", points, points)[:, None]
    return np.asarray(
        lengths + (np.einsum("ij,ij->i", centres, centres) - points @ (2 * centres.T))
    )
