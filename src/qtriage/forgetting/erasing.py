"""Forgetting rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from msgspec.structs import replace

from qtriage.errors import DataError, SettingsError
from qtriage.forgetting.changes import (
    Change,
    Edit,
    Terms,
    apply,
    feature_hashes,
    new_receipt,
    renamed,
    salted_once,
)
from qtriage.forgetting.finding import Finder, first_of, refuse_shared_ids
from qtriage.forgetting.id_lists import IdList, ids_in
from qtriage.forgetting.identity import as_ids, folded, hash_groups, hash_ids
from qtriage.forgetting.rows import (
    HOME,
    ID,
    IDENTITY,
    SERIAL,
    StoredRows,
    among,
    identified_under,
)
from qtriage.forgetting.snapshot import LastAdd, Snapshot
from qtriage.forgetting.store import Store
from qtriage.readers import Table

_IGNORE = (
    "Nothing was changed. To pass over what was never trained on, give --ignore-missing "
    "(in Python, ignore_missing=True)."
)


class Request(NamedTuple):
    """Which rows to forget: all that match any of these."""

    ids: Sequence[pl.Series | IdList] = ()
    rows: Table | None = None
    groups: Sequence[pl.Series] = ()
    duplicates: bool = False
    """Also the rows that have the same features as any of those."""


class _Match(NamedTuple):
    """What one part of a request names."""

    positions: np.ndarray
    hashes: np.ndarray
    """Of the names that were found."""
    erasures: pl.Series
    """For each name that was not, the receipt that forgot it, or null."""


def forget(store: Store, request: Request, terms: Terms) -> Change:
    with store.opened(writing=not terms.dry_run) as before:
        rows, features = before.rows(), before.feature_hashes()
        finder = Finder(before.and_replaced(rows), before.contents, store.history(before))
        ids, groups = _names(request, finder, len(features))
        by_id, by_group = _by_id(finder, ids, terms), _by_group(finder, groups, terms)
        matches, sought = [by_id, by_group], features[:0]
        if request.rows:
            table, _ = renamed(before, rows, request.rows, before.contents.layout)
            given = identified_under(rows.header, table, before.contents.layout)
            matches.append(_by_cells(finder, table, given, terms))
            if request.duplicates:  # These rows may be gone, and their duplicates still be there.
                sought = feature_hashes(before, given)

        gone = np.zeros(len(finder.identities), bool)
        gone[np.concatenate([match.positions for match in matches])] = True
        own = gone[: len(features)]  # A view. The rows after these are kept for undo alone.
        twins = among(features, np.append(sought, features[own])) & ~own
        if request.duplicates:
            own |= twins
        gone[len(own) :] |= among(finder.identities[len(own) :], finder.identities[: len(own)][own])

        erasures = pl.concat([match.erasures for match in matches])
        hashes = np.append(by_id.hashes, finder.ended_by(gone))
        receipt = replace(
            new_receipt(before, "forget", int(own.sum()), hashes),
            group_hashes=salted_once(before, by_group.hashes),
            forgotten_before=erasures.count(),
            missing=erasures.null_count(),
        )
        if not gone.any():
            return _nothing_left(store, finder, erasures) or Change(receipt, None, [])
        left = rows.ids(np.flatnonzero(twins & ~own))
        last_add = _last_add_without(before, finder.rows, gone, len(own))
        edit = Edit(rows, ~own, before.contents.layout, last_add)
        return apply(store, before, edit, receipt, terms)._replace(duplicates=left)


def home_shards_of(store: Store, ids: pl.Series) -> np.ndarray:
    with store.opened(writing=False) as snapshot:
        finder = Finder(snapshot.rows(), snapshot.contents, store.history(snapshot))
        found = finder.find(ids := as_ids(ids))
    if unknown := ids.filter(~found.stored(len(ids))).to_list():
        raise DataError(f"The id {first_of(unknown)} cannot be found in the model.")
    homes = finder.rows.index[HOME].gather(found.positions)
    places = pl.DataFrame({"place": found.places, HOME: homes})
    return places.group_by("place").min().sort("place")[HOME].to_numpy()


def distinct(values: Sequence[pl.Series]) -> pl.Series:
    names = pl.concat([pl.Series(dtype=pl.String), *map(as_ids, values)]).drop_nulls()
    return names.filter(folded(names).is_first_distinct())


def _names(request: Request, finder: Finder, stored: int) -> tuple[pl.Series, pl.Series]:
    """The finder's rows past the first `stored` are kept for undo alone."""
    ids, groups = list[pl.Series](), list(request.groups)
    for given in request.ids:
        if isinstance(given, IdList):
            listed = ids_in(given, finder)
            if listed.one_row_each:
                found = finder.find(named := distinct([listed.values]))
                places = found.places[found.positions < stored]
                refuse_shared_ids(named.gather(places), "train again without that row")
            (groups if listed.are_groups else ids).append(listed.values)
        else:
            ids.append(given)
    return distinct(ids), distinct(groups)


def _by_id(finder: Finder, ids: pl.Series, terms: Terms) -> _Match:
    if len(ids) and not finder.contents.layout.has_ids and not finder.names:
        raise DataError(
            "This model was trained without ids. Give the rows themselves, with --rows FILE "
            "(in Python, X and y)."
        )
    found = finder.find(ids)
    stored = found.stored(len(ids))
    erasures, never = finder.absences(ids.filter(~stored), finder.id_keys)
    if never and not terms.ignore_missing:
        raise DataError(f"The id {first_of(never)} cannot be found in the model. {_IGNORE}")
    return _Match(found.positions, hash_ids(ids.filter(stored)), erasures)


def _by_group(finder: Finder, groups: pl.Series, terms: Terms) -> _Match:
    if not len(groups):
        return _Match(np.zeros(0, int), hash_groups(groups), groups)
    if (column := finder.contents.layout.group) is None:
        raise SettingsError("This model has no groups: it was trained without --shard-by.")
    found = finder.find_groups(groups)
    stored = found.stored(len(groups))
    erasures, never = finder.absences(groups.filter(~stored), finder.group_keys)
    if never and not terms.ignore_missing:
        raise DataError(f"No row has {first_of(never)} in {column!r}. {_IGNORE}")
    return _Match(found.positions, hash_groups(groups.filter(stored)), erasures)


def _by_cells(finder: Finder, table: Table, given: pl.DataFrame, terms: Terms) -> _Match:
    layout, identities = finder.contents.layout, given[IDENTITY].to_numpy()
    stored = among(identities, finder.identities)
    positions = np.flatnonzero(among(finder.identities, identities))
    if layout.of_samples:  # A report may be read otherwise than it was in training.
        found = finder.find(given[ID].set(pl.Series(stored), None))
        stored, positions = stored | found.stored(len(given)), np.append(positions, found.positions)
    unknown = pl.Series(~stored) & given[IDENTITY].is_first_distinct()
    keys = finder.row_keys(given, table) if unknown.any() else []
    erasures = finder.erasures(keys, len(given)).filter(unknown)
    if erasures.has_nulls() and not terms.ignore_missing:
        never = given.filter(unknown).filter(erasures.is_null())
        raise DataError(f"{rows_named(never)} cannot be found in the model. {_IGNORE}")
    return _Match(positions, identities[stored], erasures)


def rows_named(rows: pl.DataFrame) -> str:
    ids = rows[ID].drop_nulls().unique(maintain_order=True).to_list()
    return f"The id {first_of(ids)}" if ids else f"{len(rows):,} of the rows"


def _nothing_left(store: Store, finder: Finder, erasures: pl.Series) -> Change | None:
    """The change of an interrupted run, if this request is that one again."""
    if not len(erasures):
        raise DataError("No row is named, so there is nothing to forget.")
    if store.recovered and erasures.count():
        name, last = list(finder.history.receipts.items())[-1]
        if name in erasures:
            note = "An interrupted run had made this change. It is now complete."
            return Change(last, None, [note])
    return None


def _last_add_without(
    before: Snapshot, rows: StoredRows, gone: np.ndarray, own: int
) -> LastAdd | None:
    last_add = before.contents.last_add
    if last_add is None or before.strays:
        return None
    added = before.cache.artifact(last_add.added, np.ndarray)
    added = added[~among(added, rows.index[SERIAL].to_numpy()[gone])]
    replaced = rows.take(own + np.flatnonzero(~gone[own:]))
    return LastAdd.of(added, replaced, last_add.layout, before.cache)
