"""Each column's rows in a few bins: their shares in training and now, and the change in words."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from qtriage.data.profile import BINS, Profile, Tokens, number_matrix, token_shares
from qtriage.wording import percent

_LEAST_ROWS_OF_A_CATEGORY = 10
"""The commonest values of a sample look commoner than they are. Rarer ones count as others."""
_OTHER_SCALE = 3


class Shares(NamedTuple):
    name: str
    before: np.ndarray
    now: np.ndarray
    how: str


def column_shares(
    profiles: Sequence[Profile], weights: np.ndarray, rows: int, features: pl.DataFrame
) -> Iterator[Shares]:
    """The profiles are a model's shards', with their `weights`, of about `rows` rows in all."""
    places = [{name: at for at, name in enumerate(each.number_columns)} for each in profiles]
    names = [name for name in places[0] if all(name in own for own in places)]
    if names:
        parts = [
            _steps(each, [own[n] for n in names])
            for each, own in zip(profiles, places, strict=True)
        ]
        edges, up_to, present = (np.stack(part, axis=1) for part in zip(*parts, strict=True))
        for at, cells in enumerate(number_matrix(features, names).T):
            yield _numbers(names[at], cells, edges[at], up_to[at], present[at], weights)
    by_column = [{own.column: own for own in (*each.categories, *each.calls)} for each in profiles]
    for name in by_column[0]:
        if all(name in own for own in by_column):
            least = _LEAST_ROWS_OF_A_CATEGORY / rows if features[name].dtype == pl.String else 0
            yield _tokens(features[name], [own[name] for own in by_column], weights, least)


def largest_change(labels: Sequence[str], before: np.ndarray, now: np.ndarray) -> str:
    """
    >>> largest_change(["tcp", "udp"], np.array([0.9, 0.1]), np.array([0.4, 0.6]))
    'udp: 10% in training, now 60%'
    """
    at = int(np.abs(np.sqrt(now) - np.sqrt(before)).argmax())
    old, new = (percent(round(shares[at], 3)) for shares in (before, now))
    return f"{labels[at]}: {old} in training, now {new}"


def _steps(profile: Profile, columns: list[int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For those columns: values, the share of rows up to each, and the share that has a number."""
    edges, shares = profile.edges[columns], profile.shares[columns].astype(np.float64)
    up_to = shares[:, : BINS - 1].cumsum(axis=1)
    if profile.outer_edges is not None and profile.outer_shares is not None:
        low, high = profile.outer_edges[columns].T
        up_to_low, up_to_high = profile.outer_shares[columns].T
        edges = np.column_stack([low, edges, high])
        up_to = np.column_stack([up_to_low, up_to, up_to_high])
    return edges, up_to, 1 - shares[:, -1]


def _numbers(
    name: str,
    cells: np.ndarray,
    edges: np.ndarray,
    up_to: np.ndarray,
    present: np.ndarray,
    weights: np.ndarray,
) -> Shares:
    """`edges` and `up_to` have a row for each shard."""
    filled = np.sort(cells[~np.isnan(cells)])
    known = edges[~np.isnan(edges[:, 0])]
    typical = np.sort(known, axis=0)[len(known) // 2] if len(known) else edges[0, :0]
    cuts = np.unique(typical)
    now = np.searchsorted(filled, cuts, side="right") / len(cells)
    # Between its own edges, a shard's share is known only within bounds. Drift gets no benefit.
    at_most, at_least = edges[:, :, None] <= cuts, edges[:, :, None] >= cuts
    lowest = weights @ np.where(at_most, up_to[:, :, None], 0).max(axis=1)
    highest = weights @ np.where(at_least, up_to[:, :, None], present[:, None, None]).min(axis=1)
    before, now = (
        np.diff([0, *steps, with_number, 1]).clip(0)
        for steps, with_number in (
            (now.clip(lowest, highest), weights @ present),
            (now, len(filled) / len(cells)),
        )
    )
    return Shares(name, before, now, _in_words(filled, typical, cuts, before, now))


def _in_words(
    filled: np.ndarray, typical: np.ndarray, cuts: np.ndarray, before: np.ndarray, now: np.ndarray
) -> str:
    if (
        not len(filled)
        or not len(cuts)
        or 2 * abs(now[-1] - before[-1]) > abs(now - before).sum() / 2
    ):
        return largest_change(["missing"], before[-1:], now[-1:])
    old, new = typical[len(typical) // 2], filled[len(filled) // 2]
    if old != new and max(old, new) >= _OTHER_SCALE * min(old, new) > 0:
        factor = f"{new / old:,.3g} times as much" if new > old else f"{old / new:,.3g} times less"
        return f"median {_number(old)} in training, now {_number(new)}: {factor}"
    if len(cuts) > 1 and cuts[1] == np.nextafter(cuts[0], np.float32(np.inf)):
        labels = [f"{_number(cuts[1])} or more", *(f"over {_number(cut)}" for cut in cuts[1:])]
    else:
        labels = [f"over {_number(cut)}" for cut in cuts]
    return largest_change(labels, *(shares[-2:0:-1].cumsum()[::-1] for shares in (before, now)))


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.3g}"


def _tokens(cells: pl.Series, shards: list[Tokens], weights: np.ndarray, least: float) -> Shares:
    listed = [dict(zip(each.names, each.shares, strict=False)) for each in shards]
    # A shard's share of a name that it does not list is unknown, unless it has no others.
    whole = [each.shares[-2] == 0 for each in shards]
    pooled = {
        name: float(weights @ [own.get(name, 0) for own in listed])
        for name in dict.fromkeys(name for own in listed for name in own)
        if all(name in own or is_whole for own, is_whole in zip(listed, whole, strict=True))
    }
    pooled = {name: share for name, share in pooled.items() if share >= least}
    missing = float(weights @ [each.shares[-1] for each in shards])
    before = np.array([*pooled.values(), max(0, 1 - missing - sum(pooled.values())), missing])
    now = token_shares(cells, list(pooled))
    labels = [*map(repr, pooled), "rare or new values", "missing"]
    return Shares(cells.name, before, now, largest_change(labels, before, now))
