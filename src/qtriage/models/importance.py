"""How much each column moves a model's probabilities, worked out from the model alone.

A model keeps no row, but its profiles tell which values each column had, and how often. Rows are
made up from those, and each column is then run through its values while the others stay.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from qtriage.blas import one_blas_thread
from qtriage.data.profile import PROFILED_ROWS, Tokens
from qtriage.encoders.sparse import SparseEncoder
from qtriage.models.explanation import bounded_parts, probabilities_of, surprises_of
from qtriage.models.familiarity import number_ranges
from qtriage.models.model import Model
from qtriage.schema.frames import as_lists

_FEWEST_ROWS, _MOST_ROWS = 4, 256
_CELLS = 2**26
"""Scored in all. A wider table gets fewer made-up rows."""
_MOST_NUMBERS, _RARER_CATEGORIES, _TRACES = 16, 16, 32
_SPARSE_ROWS, _SPARSE_ENTRIES = 8, 8
_ROUNDING = 1e-5
"""A smaller spread is only the rounding of the scores."""


class Values(NamedTuple):
    """What one column can hold, and how often it does."""

    cells: pl.Series
    shares: np.ndarray


def column_spreads(model: Model) -> dict[str, float]:
    """A column of lists of quantities has the sum of its parts'."""
    spreads = _feature_spreads(model)
    for name, shape in model.schema.lists.items():
        spreads[name] = sum(spreads.pop(part, 0) for part in shape.features(name))
    return spreads


@one_blas_thread()
def _feature_spreads(model: Model) -> dict[str, float]:
    """For each feature that the model reads, how far the scores spread over its values."""
    generator = np.random.default_rng(0)
    numbers = _number_values(model)
    columns = [*numbers, *_token_values(model, generator)]
    if not columns:
        return {}
    sizes = np.array([len(column.shares) for column in columns])
    width = len(numbers) + sum(1 + _items(column.cells) for column in columns[len(numbers) :])
    rows = int(np.clip(_CELLS // (sizes.sum() * width), _FEWEST_ROWS, _MOST_ROWS))
    rows = min(rows, max(_FEWEST_ROWS, 8 * model.rows_at_once // sizes.max()))
    starts = np.cumsum(sizes) - sizes
    drawn = np.array([generator.choice(len(shares), rows, p=shares) for _, shares in columns])
    flat = np.concatenate([np.zeros(0, np.float32), *(each.cells.to_numpy() for each in numbers)])
    names, spreads = [column.cells.name for column in columns], {}
    for part in bounded_parts(sizes * rows * max(width, len(model.classes))):
        varied = np.repeat(part, sizes[part] * rows)
        places = np.tile(drawn, sizes[part].sum())
        places[varied, np.arange(len(varied))] = np.concatenate(
            [np.arange(size).repeat(rows) for size in sizes[part]]
        )
        cells = flat[places[: len(numbers)] + starts[: len(numbers), None]]
        others = [columns[at].cells.gather(places[at]) for at in range(len(numbers), len(columns))]
        features = pl.DataFrame([*map(_numbers, names, cells), *others])
        scores = _scores(model, features).reshape(sizes[part].sum(), rows, -1)
        for at, own in zip(part, np.split(scores, np.cumsum(sizes[part])[:-1]), strict=True):
            spreads[names[at]] = float(_spread(own, columns[at].shares))
    return spreads


@one_blas_thread()
def sparse_spreads(model: Model, width: int) -> np.ndarray:
    """For each column of a wide sparse matrix, the spread between 0 and its largest value.

    No profile tells how often such a column is filled, so the two count alike.
    """
    matrices: list[SparseEncoder] = [m for each in model.scorer.encoders() for m in each.matrices]
    kept, spreads = np.unique(np.concatenate([matrix.kept for matrix in matrices])), np.zeros(width)
    largest, generator = np.zeros(width, np.float32), np.random.default_rng(0)
    for matrix in matrices:
        np.maximum.at(largest, matrix.kept, np.expm1(matrix.largest))
    for _ in range(_SPARSE_ROWS if len(kept) else 0):
        filled = generator.choice(kept, min(_SPARSE_ENTRIES, len(kept) // 2), replace=False)
        # Each row differs from the first in one column, which it gains or loses.
        rows = [np.sort(filled), *(np.setxor1d(filled, [column]) for column in kept)]
        columns = np.concatenate(rows).astype(np.int64)
        entries = pl.DataFrame({"index": columns, "value": largest[columns]})
        lists = as_lists(entries.to_struct(), np.array(list(map(len, rows))))
        scores = _scores(model, lists.to_frame(matrices[0].column))
        spreads[kept] += np.square(scores[1:] - scores[0]).sum(axis=1) / _SPARSE_ROWS
    return np.where(spreads > _ROUNDING**2, np.sqrt(spreads), 0)


def _scores(model: Model, features: pl.DataFrame) -> np.ndarray:
    """The roots of the probabilities under an even class mix, so that a rare class counts too."""
    if len(model.classes) == 1:
        return surprises_of(model, features)[:, None]
    even = np.concatenate(list(probabilities_of(model, features))) / np.maximum(model.counts, 1)
    return np.asarray(np.sqrt(even / even.sum(axis=1, keepdims=True)))


def _spread(scores: np.ndarray, shares: np.ndarray) -> float:
    """From (values, rows, classes): the root of the variance over the values, for a mean row."""
    deviations = scores - np.tensordot(shares, scores, 1)
    spread = float(np.sqrt(shares @ np.square(deviations).sum(axis=2).mean(axis=1)))
    return spread if spread > _ROUNDING else 0.0


def _number_values(model: Model) -> list[Values]:
    """The deciles, a value beyond each end of them, and a missing cell."""
    names, *limits = number_ranges(model.scorer.encoders())
    ranges = dict(zip(names, np.column_stack(limits), strict=True))
    pooled = defaultdict[str, list[np.ndarray]](list)
    for profile in model.profiles:
        ends = np.array([ranges[name] for name in profile.number_columns]).reshape(-1, 2)
        high = ends[:, 1:] if profile.outer_edges is None else profile.outer_edges[:, 1:]
        under = np.zeros_like(high) if profile.outer_shares is None else profile.outer_shares[:, :1]
        shares = np.hstack([under, profile.shares[:, :1] - under, profile.shares[:, 1:]])
        cells = np.hstack([ends[:, :1], profile.edges, high, np.full_like(high, np.nan)])
        for name, own in zip(profile.number_columns, np.stack([cells, shares], 1), strict=True):
            pooled[name].append(own)
    return [_thinned(name, ranges[name], *np.hstack(parts)) for name, parts in pooled.items()]


def _thinned(name: str, ends: np.ndarray, cells: np.ndarray, shares: np.ndarray) -> Values:
    is_there = shares > 0.1 / PROFILED_ROWS
    cells, place = np.unique(cells[is_there], return_inverse=True)
    shares = np.bincount(place, shares[is_there])
    if len(cells) == 1:  # A flag can be too rare for the profile's sample to have met it.
        rare = shares[0] / PROFILED_ROWS / 4
        cells, shares = np.append(cells, ends), np.append(shares, [rare, rare])
    chosen = np.unique(np.linspace(0, len(cells) - 1, _MOST_NUMBERS).round().astype(int))
    shares = np.add.reduceat(shares, chosen)
    return Values(pl.Series(name, cells[chosen], pl.Float32), shares / shares.sum())


def _token_values(model: Model, generator: np.random.Generator) -> Iterator[Values]:
    known = model.familiarity
    for column, names in known.categories.items():
        shares = _token_shares([t for p in model.profiles for t in p.categories], column)
        rarer = [name for name in names if name not in shares.named]
        rarer = list(generator.permutation(rarer)[:_RARER_CATEGORIES])
        cells, weights = shares.over(rarer)
        weights = np.append(weights, shares.missing)
        yield Values(pl.Series(column, [*cells, None], pl.String), weights / weights.sum())
    for column, names in known.calls.items():
        shares = _token_shares([t for p in model.profiles for t in p.calls], column)
        calls, weights = shares.over([name for name in names if name not in shares.named])
        if not weights.any():
            calls, weights = [""], np.ones(1)
        weights /= weights.sum()
        # No call is counted twice in a trace, so the commonest one bounds their mean length.
        length = round(1 / weights.max())
        drawn = pl.Series(calls).gather(generator.choice(len(calls), _TRACES * length, p=weights))
        traces = as_lists(drawn, np.full(_TRACES, length)).alias(column)
        yield Values(traces, np.full(_TRACES, 1 / _TRACES))


class _TokenShares(NamedTuple):
    named: dict[str, float]
    others: float
    missing: float

    def over(self, rarer: list[str]) -> tuple[list[str], np.ndarray]:
        """The named ones and `rarer`, which share what the profiles left to all others."""
        shares = [*self.named.values(), *(self.others / len(rarer) for _ in rarer)]
        return [*self.named, *map(str, rarer)], np.array(shares)


def _token_shares(profiled: list[Tokens], column: str) -> _TokenShares:
    named, rest = Counter[str](), np.zeros(2)
    for tokens in profiled:
        if tokens.column == column:
            named.update(dict(zip(tokens.names, tokens.shares, strict=False)))
            rest += tokens.shares[-2:]
    return _TokenShares(dict(named), *rest)


def _numbers(name: str, cells: np.ndarray) -> pl.Series:
    return pl.Series(name, cells, nan_to_null=True)


def _items(cells: pl.Series) -> int:
    return len(cells[0]) if cells.dtype == pl.List else 0
