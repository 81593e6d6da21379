"""Which cells and calls drove a verdict: how far its log-odds fall when each is taken away.

A cell is taken away by putting typical training values in its place, and a call by leaving it out
of the trace. It needs nothing but scores, so it serves every kind of model alike.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from qtriage.data.profile import Profile, Tokens, number_matrix
from qtriage.decision.alarms import TINY
from qtriage.decision.novelty import mean_surprise
from qtriage.encoders.tokens import flatten, positions
from qtriage.encoders.traces import Traces
from qtriage.models.model import Model
from qtriage.schema.frames import as_lists

DRIVERS = 3
LEAST_EFFECT = 0.05
_TYPICAL_DECILES, _TYPICAL_CATEGORIES = [0, 4, 8], 3
_CELLS_AT_ONCE = 2**21
LONGEST_TRACE, _STRETCH = 2**14, 128
_EFFECTS = {"row": pl.Int64, "feature": pl.String, "value": pl.String, "effect": pl.Float64}


class Variants(NamedTuple):
    """Copies of rows, each with one thing changed."""

    features: pl.DataFrame
    rows: np.ndarray
    names: pl.Series
    values: pl.Series
    """What the row had there; null for a call."""
    weights: np.ndarray
    """The part that each plays in its feature's effect."""


def effects(model: Model, features: pl.DataFrame, verdicts: np.ndarray) -> pl.DataFrame:
    """The columns `row`, `feature`, `value` and `effect`, each row's strongest support first.

    `verdicts` are class numbers. An effect below 0 speaks against the verdict.
    """
    read = model.scorer.columns()
    features = features[
        [n for n, kind in model.schema.kinds.items() if n in read or kind == "sparse"]
    ]
    features = features.with_columns(
        _shortened(features[tokens.column]) for tokens in model.profiles[0].calls
    )
    before, parts = _log_odds(model, features, verdicts), [pl.DataFrame(schema=_EFFECTS)]
    for variants in _variants(model.profiles[0], features):
        rows = variants.rows.astype(np.int64)
        fall = before[rows] - _log_odds(model, variants.features, verdicts[rows])
        columns = rows, variants.names, variants.values, fall * variants.weights
        parts.append(pl.DataFrame(dict(zip(_EFFECTS, columns, strict=True))))
    summed = pl.concat(parts).group_by("row", "feature", "value").sum()
    return summed.sort("row", "effect", "feature", descending=[False, True, False])


def explanations(model: Model, features: pl.DataFrame, verdicts: np.ndarray) -> pl.Series:
    """For each row, its strongest drivers as one line of text."""
    driver = pl.format(
        "{} (+{})",
        pl.concat_str("feature", "value", separator="=", ignore_nulls=True),
        pl.col("effect").round(1),
    )
    lines, size = [pl.Series(dtype=pl.String)], max(1, _CELLS_AT_ONCE // 4 // features.width)
    for first in range(0, features.height, size):
        own = verdicts[first : first + size]
        found = effects(model, features.slice(first, size), own).filter(
            pl.col("effect") >= LEAST_EFFECT
        )
        texts = found.group_by("row", maintain_order=True).agg(
            text=driver.head(DRIVERS).str.join("; ")
        )
        blank = pl.Series(dtype=pl.String).extend_constant("no one feature stands out", len(own))
        lines.append(blank.scatter(texts["row"], texts["text"]))
    return pl.concat(lines)


def importance(model: Model, features: pl.DataFrame) -> dict[str, float]:
    """The mean size of each feature's effect on the verdicts of these rows, the largest first."""
    size = pl.col("effect").abs().sum() / features.height
    means = effects(model, features, decisions(model, features)).group_by("feature").agg(size)
    return dict(means.sort("effect", "feature", descending=[True, False]).iter_rows())


def decisions(model: Model, features: pl.DataFrame) -> np.ndarray:
    """The class number of each row's verdict."""
    scored = (model.score(features[rows]) for rows in _slices(model, features))
    return np.concatenate([scores.values.argmax(axis=1) for scores in scored])


def _slices(model: Model, features: pl.DataFrame) -> Iterator[slice]:
    for first in range(0, features.height or 1, model.rows_at_once):
        yield slice(first, first + model.rows_at_once)


def probabilities_of(model: Model, features: pl.DataFrame) -> Iterator[np.ndarray]:
    """A bounded number of rows at a time."""
    return (model.scorer.score(features[rows]).probabilities for rows in _slices(model, features))


def surprises_of(model: Model, features: pl.DataFrame) -> np.ndarray:
    """With one class, all that there is to explain is why a row is new."""
    return mean_surprise(model.policy.novelties, features, np.ones((features.height, 1)))


def _log_odds(model: Model, features: pl.DataFrame, verdicts: np.ndarray) -> np.ndarray:
    if len(model.classes) == 1:
        return surprises_of(model, features)
    parts = zip(probabilities_of(model, features), _slices(model, features), strict=True)
    return np.concatenate([_own_log_odds(part, verdicts[rows]) for part, rows in parts])


def _own_log_odds(probabilities: np.ndarray, verdicts: np.ndarray) -> np.ndarray:
    own = verdicts[:, None] == np.arange(probabilities.shape[1])
    # Summing the others, rather than taking from 1, keeps the odds of a sure verdict.
    others = np.where(own, 0, probabilities).sum(axis=1)
    return np.asarray(np.log(probabilities[own] + TINY) - np.log(others + TINY))


def _variants(profile: Profile, features: pl.DataFrame) -> Iterator[Variants]:
    yield from _other_numbers(profile, features)
    for tokens in profile.categories:
        yield from _other_categories(tokens, features)
    for tokens in profile.calls:
        yield from _without_calls(tokens.column, features)


def _other_numbers(profile: Profile, features: pl.DataFrame) -> Iterator[Variants]:
    names, typical = profile.number_columns, profile.edges[:, _TYPICAL_DECILES]
    cells, numbers = number_matrix(features, names), set(names)
    rest = [column for column in features if column.name not in numbers]
    # Deciles that are equal are tried once, and count for them all.
    equal = typical[:, :, None] == typical[:, None, :]
    weights = np.where(np.tril(equal, -1).any(axis=2), 0, equal.mean(axis=2))
    changes = np.nonzero((weights > 0) & (cells[:, :, None] != typical))
    for part in bounded_parts(np.full(len(changes[0]), features.width)):
        rows, columns, deciles = (each[part] for each in changes)
        changed = np.take(cells.T, rows, axis=1)
        changed[columns, np.arange(len(rows))] = typical[columns, deciles]
        frame = pl.from_numpy(changed.T, names, orient="row").hstack([each[rows] for each in rest])
        values = pl.Series(cells[rows, columns], nan_to_null=True).cast(pl.String)
        values = values.str.strip_suffix(".0").fill_null("missing")
        yield Variants(frame, rows, pl.Series(names)[columns], values, weights[columns, deciles])


def _other_categories(tokens: Tokens, features: pl.DataFrame) -> Iterator[Variants]:
    cells = features[tokens.column]
    shares = dict(zip([*tokens.names, None], [*tokens.shares[:-2], tokens.shares[-1]], strict=True))
    typical = sorted(shares, key=lambda name: -shares[name])[:_TYPICAL_CATEGORIES]
    total = sum(shares[name] for name in typical)
    for name in filter(shares.get, typical):
        rows = np.flatnonzero(cells.ne_missing(name))
        changed = features[rows].with_columns(pl.lit(name, pl.String).alias(cells.name))
        names = pl.Series([cells.name])[np.zeros_like(rows)]
        weights = np.full(len(rows), shares[name] / total)
        yield Variants(changed, rows, names, cells[rows].fill_null("missing"), weights)


def _without_calls(column: str, features: pl.DataFrame) -> Iterator[Variants]:
    traces, (spellings, _) = Traces.of(features[column]), flatten(features[column])
    lengths, firsts = traces.lengths(), np.flatnonzero(traces.first_uses())
    starts = np.cumsum(lengths) - lengths
    for part in bounded_parts(lengths[traces.rows[firsts]] + features.width):
        left_out = firsts[part]
        rows = traces.rows[left_out]
        copy = np.repeat(np.arange(len(rows)), lengths[rows])
        ends = np.cumsum(lengths[rows])
        items = np.arange(len(copy)) + (starts[rows] - ends + lengths[rows])[copy]
        kept = traces.calls[items] != traces.calls[left_out][copy]
        lists = as_lists(spellings[items[kept]], np.bincount(copy[kept], minlength=len(rows)))
        changed = features[rows].with_columns(lists.alias(column))
        nothing = spellings.clear(len(rows))
        yield Variants(changed, rows, spellings[left_out], nothing, np.ones(len(rows)))


def _shortened(lists: pl.Series) -> pl.Series:
    """Of a long trace, evenly spaced stretches and each call's first use.

    A trace is scored once for each of its distinct calls, which would otherwise take minutes.
    """
    if not (lists.list.len() > LONGEST_TRACE).any():
        return lists
    traces, (spellings, _) = Traces.of(lists), flatten(lists)
    spacing = -(-traces.lengths() // LONGEST_TRACE)[traces.rows]
    kept = (positions(traces.rows) // _STRETCH % spacing == 0) | traces.first_uses()
    return as_lists(spellings.filter(kept), traces.where(kept).lengths()).alias(lists.name)


def bounded_parts(sizes: np.ndarray) -> list[np.ndarray]:
    """The positions in `sizes`, in runs that hold a bounded number of cells."""
    cuts = np.flatnonzero(np.diff(np.cumsum(sizes) // _CELLS_AT_ONCE)) + 1
    return np.split(np.arange(len(sizes)), cuts) if len(sizes) else []
