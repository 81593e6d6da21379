"""A whole table of conformed features to the compact rows that the network reads."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl
from msgspec import Struct
from msgspec.structs import replace

from qtriage.cores import map_in_threads
from qtriage.encoders.blocks import blocks
from qtriage.encoders.calls import CallEncoder, CallEncoding
from qtriage.encoders.categories import CategoryEncoder
from qtriage.encoders.numbers import NumberEncoder, Scaling
from qtriage.encoders.piecewise import quantile_bins, threshold_bins
from qtriage.encoders.selection import most_informative
from qtriage.encoders.sparse import Entries, SparseEncoder, side_by_side
from qtriage.encoders.tokens import UNKNOWN
from qtriage.encoders.traces import Traces
from qtriage.qlearning.states import EncodedRows, Expansion, SparseShape, states
from qtriage.readers.table import Kind
from qtriage.schema.parallel import map_columns

MAX_NUMBERS = 2048
"""Of more numeric columns than this, the most informative are kept."""
SCREENED_CELLS = 50_000_000


class Encoded(NamedTuple):
    rows: EncodedRows
    unseen: np.ndarray
    """Which rows have a category or a call that the model does not know."""
    known_calls: np.ndarray | None
    """The share of each row's calls that the model knows, in its best column; NaN for no calls."""


class TableEncoder(Struct, frozen=True):
    number_columns: list[str]
    numbers: NumberEncoder
    categories: list[CategoryEncoder]
    calls: list[CallEncoder]
    matrices: list[SparseEncoder]
    expansion: Expansion | None = None

    @classmethod
    def fit(
        cls,
        features: pl.DataFrame,
        kinds: Mapping[str, Kind],
        labels: np.ndarray,
        *,
        scaling: Scaling = "log",
        bins: int = 0,
        splits: int = 0,
        calls: CallEncoding = "ngrams",
        max_calls: int | None = None,
    ) -> tuple["TableEncoder", EncodedRows]:
        """The encoder, and the features encoded by it."""

        def columns(kind: Kind) -> list[str]:
            return [name for name in kinds if kinds[name] == kind]

        number_columns = _screened(features, columns("number"), labels)
        fitted = [
            CallEncoder.fit(features[name], labels, calls, max_calls) for name in columns("calls")
        ]
        lists, traces = [each.encoder for each in fitted], [each.traces for each in fitted]
        categories = map_columns(
            partial(CategoryEncoder.fit, labels=labels),
            [features[name] for name in columns("category")],
        )
        cells = _number_cells(features, number_columns, lists, traces)
        numbers, values = NumberEncoder.fit(cells, scaling)
        encoder = cls(
            number_columns,
            numbers,
            [category for category, _ in categories],
            lists,
            [SparseEncoder.fit(features[name], labels) for name in columns("sparse")],
        )
        encoder = replace(encoder, expansion=encoder._expansion(values, labels, bins, splits))
        counts = [each.counts for each in fitted if each.counts is not None]
        return encoder, encoder._rows(features, values, [codes for _, codes in categories], counts)

    def encode(self, features: pl.DataFrame, exact: bool = False) -> Encoded:
        traces = [encoder.traces(features[encoder.column]) for encoder in self.calls]
        cells = _number_cells(features, self.number_columns, self.calls, traces)
        unseen, codes, counts, shares = np.zeros(features.height, bool), [], [], []
        for category in self.categories:
            found, unknown = category.encode(features[category.column])
            codes.append(found)
            unseen |= unknown
        for calls, trace in zip(self.calls, traces, strict=True):
            strangers = trace.where(trace.calls == UNKNOWN).lengths()
            unseen |= strangers > 0
            if calls.ngrams is not None:
                counts.append(calls.counts(trace))
            if calls.names:
                with np.errstate(invalid="ignore"):
                    shares.append(1 - strangers / trace.lengths())
        rows = self._rows(features, self.numbers.encode(cells, exact), codes, counts)
        return Encoded(rows, unseen, np.fmax.reduce(shares) if shares else None)

    def inputs(self, rows: EncodedRows, chosen: np.ndarray) -> np.ndarray:
        """The network's inputs for the `chosen` row numbers."""
        longest = (rows.starts[chosen + 1] - rows.starts[chosen]).max(initial=0)
        sparse = SparseShape(self.sparse_width, int(longest))
        return np.asarray(states(rows, chosen, self.expansion, sparse))

    @property
    def columns(self) -> list[str]:
        """The named columns that it reads."""
        lists = [encoder.column for encoder in self.calls]
        return [*self.number_columns, *(encoder.column for encoder in self.categories), *lists]

    @property
    def sparse_width(self) -> int:
        """The number of sparse inputs, rounded up so that similar tables share a compilation."""
        width = sum(len(calls.ngrams) for calls in self.calls if calls.ngrams is not None)
        width += sum(len(matrix.kept) for matrix in self.matrices)
        return width + -width % 256

    def omissions(self, kinds: Mapping[str, Kind]) -> list[str]:
        """What was left out of a table too wide for the network."""
        notes = []
        if (numbers := list(kinds.values()).count("number")) > len(self.number_columns):
            kept = len(self.number_columns)
            notes.append(f"Kept the {kept:,} most informative of {numbers:,} numeric columns.")
        for matrix in self.matrices:
            notes.append(f"Kept the {len(matrix.kept):,} most informative sparse columns.")
        return notes

    def _expansion(
        self, values: np.ndarray, labels: np.ndarray, bins: int, splits: int
    ) -> Expansion | None:
        """The numbers themselves, their bins, and the one-hot categories."""
        # Rare classes get a larger say in where the bins lie than their rows alone would give.
        weights = np.bincount(labels)[labels] ** -0.5
        binned = [quantile_bins(values, weights, bins)] if bins else []
        binned += [threshold_bins(values, weights, labels, splits)] if splits else []
        hot = [column.one_hot(len(values) + at) for at, column in enumerate(self.categories)]
        if not hot and not any(len(each.source) for each in binned):
            return None
        parts = [Expansion.identity(len(values)), *binned, *hot]
        # Inputs that are always 0 round up the width, so that similar tables share a compilation.
        spare = np.zeros(-sum(len(part.source) for part in parts) % 64, np.float32)
        parts.append(Expansion(spare.astype(np.int32), spare + np.nan, spare, spare, spare, spare))
        return Expansion(*map(np.concatenate, zip(*parts, strict=True)))

    def _rows(
        self,
        features: pl.DataFrame,
        values: np.ndarray,
        codes: list[np.ndarray],
        counts: list[Entries],
    ) -> EncodedRows:
        """The numbers, the categories' codes, the counts of calls and the sparse matrices."""
        dense = np.vstack([values, *codes], dtype=np.float32) if codes else values
        if not len(dense) and not self.sparse_width:
            dense = np.zeros((1, features.height), np.float32)  # A network needs an input.
        matrices = [matrix.encode(features[matrix.column]) for matrix in self.matrices]
        return EncodedRows(dense.T, *side_by_side([*counts, *matrices], features.height))


def _number_cells(
    features: pl.DataFrame, names: list[str], calls: list[CallEncoder], traces: list[Traces]
) -> np.ndarray:
    """The numeric columns, then the calls that are taken as ids."""
    cells = _matrix(features, names)
    pairs = zip(calls, traces, strict=True)
    ids = [encoder.ids(trace) for encoder, trace in pairs if encoder.ngrams is None]
    return np.concatenate([cells, *ids]) if ids else cells


def _matrix(features: pl.DataFrame, names: list[str]) -> np.ndarray:
    """One row for each named column, in memory of its own."""
    if not names:
        return np.zeros((0, features.height), np.float32)
    return np.ascontiguousarray(features[names].to_numpy(writable=True).T, np.float32)


def _screened(features: pl.DataFrame, names: list[str], labels: np.ndarray) -> list[str]:
    """Up to MAX_NUMBERS columns, judged by the classes of the rows that lie above their mean."""
    if len(names) <= MAX_NUMBERS:
        return names
    labels = labels[: SCREENED_CELLS // len(names)]
    cells = _matrix(features.head(len(labels)), names)

    def telling(block: slice) -> np.ndarray:
        part = cells[block] if np.isfinite(cells[block]).all() else np.nan_to_num(cells[block])
        above = part > part.mean(axis=1, dtype=np.float64, keepdims=True)
        above[np.count_nonzero(above, axis=1) > len(labels) / 2] ^= True  # The smaller side tells.
        return np.asarray(np.flatnonzero(above) + block.start * len(labels))

    columns, rows = np.divmod(
        np.concatenate(map_in_threads(telling, blocks(*cells.shape))), len(labels)
    )
    return [names[at] for at in most_informative(columns, labels[rows], labels, MAX_NUMBERS)]
