"""The one distance between rows, behind novelty, suggestions and similar rows.

Each number is scaled so that the range of its logarithm in training is 0 to 1, categories are
one-hot, and calls are counted. The roots of those inputs, as a vector of length 1, are the row's
point. That is Hellinger's distance, under which flags, counts and sizes can stand side by side.
What a number has beyond that range is added in full, so no other column can hide it.
"""

from collections.abc import Mapping

import numpy as np
import polars as pl
from msgspec import Struct
from msgspec.structs import replace

from qtriage.encoders.hashing import mix
from qtriage.encoders.table import TableEncoder
from qtriage.qlearning.states import EncodedRows, SparseShape, states
from qtriage.readers.table import Kind

DIMENSIONS = 256
"""More inputs than this are summed into so many, with random signs, which keeps distances."""
REACH = 9.0
"""Numbers count up to this many times their range beyond it."""
_CELLS_AT_ONCE = 2**18
_PAIRS_AT_ONCE = 2**21


class Space(Struct, frozen=True):
    encoder: TableEncoder
    spherical: bool = True
    """False in models of format 1, whose points are the encoder's inputs as they are."""

    @classmethod
    def fit(cls, features: pl.DataFrame, kinds: Mapping[str, Kind], labels: np.ndarray) -> "Space":
        encoder, _ = TableEncoder.fit(features, kinds, labels)
        lowest, highest = encoder.numbers.lowest, encoder.numbers.highest
        # A flag that was never set counts like any other.
        extent = np.where(highest > lowest, highest - lowest, np.float32(np.log(2)))
        extent = np.maximum(extent, np.float32(1e-30))
        numbers = replace(
            encoder.numbers,
            lowest=lowest - REACH * extent,
            highest=highest + REACH * extent,
            mean=lowest,
            scale=1 / extent,
        )
        return cls(replace(encoder, numbers=numbers))

    def points(self, features: pl.DataFrame) -> np.ndarray:
        """One for each row of conformed features."""
        rows = self.encoder.encode(features, exact=True).rows
        numbers = np.arange(features.height)
        if not self.spherical:
            return self.encoder.inputs(rows, numbers)
        width = self.dense_width
        points, beyond = np.zeros((2, len(numbers), self.dimensions), np.float32)
        size = max(64, _CELLS_AT_ONCE // max(width, 1))
        for batch in np.split(numbers, numbers[size::size]):
            inputs = states(rows, batch, self.encoder.expansion, SparseShape())[:, :width]
            within = inputs.clip(0, 1)
            inputs -= within
            points[batch, :-1] = self._folded(np.sqrt(within, out=within))
            outside = np.flatnonzero(inputs.any(axis=1))
            beyond[batch[outside], :-1] = self._folded(inputs[outside])
        if len(rows.indices):
            points[:, :-1] += self._folded_entries(rows)
        points[:, -1] = 1  # Without it, a row and its multiples would be one point.
        return np.asarray(points / np.sqrt(np.einsum("ij,ij->i", points, points))[:, None] + beyond)

    @property
    def dense_width(self) -> int:
        """The numbers, their marks for missing cells, and the categories."""
        numbers, categories = self.encoder.numbers, self.encoder.categories
        return len(numbers.mean) + len(numbers.flagged) + sum(len(c.values) for c in categories)

    @property
    def dimensions(self) -> int:
        return min(self.dense_width + self.encoder.sparse_width + 1, DIMENSIONS)

    def folding(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each of these inputs, the dimension that it is added to, and its sign."""
        signs = np.where(mix(inputs.astype(np.uint64), 0) >> 63, np.float32(-1), np.float32(1))
        return inputs % max(self.dimensions - 1, 1), signs

    def _folded(self, inputs: np.ndarray) -> np.ndarray:
        width = self.dimensions - 1
        inputs *= self.folding(np.arange(inputs.shape[1]))[1]
        folded = np.zeros_like(inputs, shape=(len(inputs), width))
        for first in range(0, inputs.shape[1], max(width, 1)):
            part = inputs[:, first : first + width]
            folded[:, : part.shape[1]] += part
        return folded

    def _folded_entries(self, rows: EncodedRows) -> np.ndarray:
        height, width = len(rows.dense), self.dimensions - 1
        places, signs = self.folding(self.dense_width + np.arange(self.encoder.sparse_width))
        cells = np.repeat(np.arange(height) * width, np.diff(rows.starts)) + places[rows.indices]
        values = np.copysign(np.sqrt(np.abs(rows.values)), rows.values) * signs[rows.indices]
        return np.bincount(cells, values, height * width).reshape(height, width)


def squared_distances(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(points, others). Rounding leaves about 1e-7 between equal points."""
    distances: np.ndarray = points @ (-2 * others.T)
    distances += np.einsum("ij,ij->i", others, others)
    distances += np.einsum("ij,ij->i", points, points)[:, None]
    np.maximum(distances, 0, out=distances)
    return distances


def nearest(points: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each point, the number of the nearest of `others`, and the squared distance to it."""
    size = max(1, _PAIRS_AT_ONCE // len(others))
    numbers, distances = np.zeros(len(points), np.intp), np.zeros(len(points), np.float32)
    for first in range(0, len(points), size):
        part = slice(first, first + size)
        pairs = squared_distances(points[part], others)
        numbers[part] = pairs.argmin(axis=1)
        distances[part] = pairs[np.arange(len(pairs)), numbers[part]]
    return numbers, distances


def several_nearest(
    points: np.ndarray, others: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """(points, up to `count`): the numbers of the nearest of `others`, and their distances."""
    from sklearn.neighbors import NearestNeighbors  # Slow to import, and scoring needs none of it.

    search = NearestNeighbors(n_neighbors=min(count, len(others)), algorithm="brute").fit(others)
    distances, numbers = search.kneighbors(points)
    return numbers, distances


def first_of_each(points: np.ndarray) -> np.ndarray:
    """The numbers of the points that repeat no earlier one, ascending."""
    multipliers = mix(np.arange(points.shape[1], dtype=np.uint64), 0) | np.uint64(1)
    hashes = (points + np.float32(0)).view(np.uint32).astype(np.uint64) @ multipliers
    return np.sort(np.unique(hashes, return_index=True)[1])
