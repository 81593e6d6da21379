"""A compact summary of each feature in training, for measuring drift and explaining verdicts."""

from collections.abc import Collection

import numpy as np
import polars as pl
from msgspec import Struct

from qtriage.data.examples import Examples
from qtriage.encoders.traces import Traces
from qtriage.qlearning.order import weighted_pass
from qtriage.readers.table import Kind

PROFILED_ROWS = 2048
BINS = 10
COMMONEST = 24


class Tokens(Struct, frozen=True):
    """The commonest categories or calls of a column."""

    column: str
    names: list[str]
    shares: list[float]
    """Of each name, then of all others, and last of missing cells."""

    @classmethod
    def fit(cls, cells: pl.Series) -> "Tokens":
        tokens = _tokens(cells)
        counts = tokens.drop_nulls().alias("name").value_counts()
        names = counts.sort("count", "name", descending=[True, False])["name"][:COMMONEST].to_list()
        return cls(cells.name, names, _token_shares(tokens, names).round(5).tolist())


class Profile(Struct, frozen=True):
    number_columns: list[str]
    edges: np.ndarray
    """(columns, BINS - 1): the deciles. NaN for a column without numbers."""
    shares: np.ndarray
    """(columns, BINS + 1): of the cells up to each edge, above the last, and missing."""
    categories: list[Tokens]
    calls: list[Tokens]
    outer_edges: np.ndarray | None = None
    """(columns, 2): just under the first decile, and the median of the cells above the last.

    They show what deciles hide: a flag that is nearly always set, or a size that is mostly 0.
    """
    outer_shares: np.ndarray | None = None
    """(columns, 2): of the cells up to each of those."""

    @classmethod
    def fit(cls, examples: Examples, read: Collection[str]) -> "Profile":
        """Of the columns in `read`, on a fair sample of the examples."""
        kinds = {name: kind for name, kind in examples.kinds.items() if name in read}
        order = np.argsort(examples.keys(0))
        rows = order[weighted_pass(examples.weights[order], min(len(examples), PROFILED_ROWS))]
        sample = examples.features[list(kinds or examples.kinds)][rows]

        def columns(kind: Kind) -> list[str]:
            return [name for name in kinds if kinds[name] == kind]

        cells = np.sort(number_matrix(sample, columns("number")).T, axis=1)
        present = np.count_nonzero(~np.isnan(cells), axis=1, keepdims=True)
        edges = np.take_along_axis(cells, present * np.arange(1, BINS) // BINS, axis=1)
        up_to_last = np.count_nonzero(cells <= edges[:, -1:], axis=1, keepdims=True)
        high = np.take_along_axis(cells, (up_to_last + present - 1).clip(0) // 2, axis=1)
        outer = np.hstack([np.nextafter(edges[:, :1], -np.inf, dtype=np.float32), high])
        return cls(
            columns("number"),
            edges,
            _bin_shares(cells, edges).astype(np.float32),
            [Tokens.fit(sample[name]) for name in columns("category")],
            [Tokens.fit(sample[name]) for name in columns("calls")],
            outer,
            _bin_shares(cells, outer)[:, :2].cumsum(axis=1, dtype=np.float32),
        )


def number_matrix(features: pl.DataFrame, names: list[str]) -> np.ndarray:
    """(rows, names), with NaN for a missing cell."""
    return features[names].to_numpy() if names else np.zeros((features.height, 0), np.float32)


def _bin_shares(cells: np.ndarray, edges: np.ndarray) -> np.ndarray:
    up_to = [np.count_nonzero(cells <= edge[:, None], axis=1) for edge in edges.T]
    up_to.append(np.count_nonzero(~np.isnan(cells), axis=1))
    counts = np.diff(np.column_stack(up_to), prepend=0, append=cells.shape[1])
    return np.asarray(counts / cells.shape[1])


def _tokens(cells: pl.Series) -> pl.Series:
    """A call counts once in each trace, so that the form of the traces plays no part."""
    if cells.dtype == pl.String:
        return cells
    traces = Traces.of(cells)
    calls = traces.names.gather(traces.calls[traces.first_uses()])
    return calls.extend_constant(None, int(np.count_nonzero(traces.lengths() == 0)))


def token_shares(cells: pl.Series, names: list[str]) -> np.ndarray:
    """Of each name, then of all others, and last of missing cells."""
    return _token_shares(_tokens(cells), names)


def _token_shares(tokens: pl.Series, names: list[str]) -> np.ndarray:
    bins = tokens.cast(pl.Enum(names), strict=False).to_physical().fill_null(len(names))
    counts = np.bincount(bins.filter(tokens.is_not_null()), minlength=len(names) + 1)
    return np.asarray(np.append(counts, tokens.null_count()) / len(tokens))
