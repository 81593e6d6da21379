"""Forgetting and adding rows."""

import secrets
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Literal, NamedTuple

import msgspec
import numpy as np
import polars as pl

from qtriage.encoders.hashing import hash_rows
from qtriage.errors import DataError, SettingsError
from qtriage.forgetting.building import Build
from qtriage.forgetting.identity import as_ids, hash_ids
from qtriage.forgetting.layout import Layout
from qtriage.forgetting.plan import make_plan
from qtriage.forgetting.receipts import Receipt, salted
from qtriage.forgetting.rows import HOME, ID, IDENTITY, StoredRows, identified_under, placed
from qtriage.forgetting.store import Snapshot, Store, finish_build
from qtriage.models.model import Model
from qtriage.models.sharded.training import sharding_of
from qtriage.progress import Progress
from qtriage.readers import Table
from qtriage.readers.reports.behaviour import check_counted_alike
from qtriage.schema.conform import conform
from qtriage.toolchain import differences
from qtriage.workers import toolchain


class Change(NamedTuple):
    receipt: Receipt
    model: Model | None
    """None where nothing was trained, as in a dry run."""
    notes: list[str]
    duplicates: Sequence[str | None] = ()
    """The ids of the rows that remain with the same features as a forgotten one."""


class Request(NamedTuple):
    """Which rows to forget: all that match any of these."""

    ids: pl.Series | None = None
    rows: Table | None = None
    groups: pl.Series | None = None
    duplicates: bool = False
    """Also the rows that have the same features as any of those."""


def forget(
    store: Store, request: Request, dry_run: bool = False, progress: Progress | None = None
) -> Change:
    with store.opened() as before:
        rows, features = before.rows(), before.feature_hashes()
        stored = rows.index[IDENTITY].to_numpy()
        layout = before.contents.layout
        given = _matched(before, rows, request.rows, layout)[0] if request.rows else None
        asked = _asked(before, request.ids, given)
        unknown = asked.filter(~_among(asked[IDENTITY].to_numpy(), stored))
        named = _among(stored, asked[IDENTITY].to_numpy()) | _in_groups(before, rows, request)
        if request.duplicates and given is not None:
            # These rows may be gone already, and their duplicates still be there.
            twins = _among(features, _features(before, given))
            unknown = unknown.filter(_forgotten_in(store, before, unknown).is_null())
        else:
            twins = np.zeros_like(named)
        twins = (twins | _among(features, features[named])) & ~named
        gone = named | twins if request.duplicates else named
        if len(unknown):
            return _finished_before(store, before, unknown, gone.any())
        if not gone.any():
            raise DataError("No row is named, so there is nothing to forget.")
        left = rows.ids(np.flatnonzero(twins & ~gone))
        edit = _Edit("forget", rows, np.flatnonzero(~gone), stored[gone], layout)
        return _apply(store, before, edit, dry_run, progress)._replace(duplicates=left)


def add(
    store: Store,
    table: Table,
    allow_forgotten: bool = False,
    dry_run: bool = False,
    progress: Progress | None = None,
) -> Change:
    """A row with the id and the features of a stored one takes its place: a corrected label."""
    with store.opened() as before:
        rows = before.rows()
        check_counted_alike(before.contents.layout.kinds, table.cells.columns)
        layout = before.contents.layout.joined_by(Layout.of(table))
        arriving, notes = _matched(before, rows, table, layout)
        if not allow_forgotten:
            _refuse_forgotten(store, before, rows, arriving)
        replaced, doubts = _replaced(before, rows, arriving)
        rows = rows.joined_by(
            placed(arriving, sharding_of(before.specification), layout, rows.index)
        )
        kept = np.flatnonzero(np.append(~replaced, np.ones(len(arriving), bool)))
        edit = _Edit("add", rows, kept, arriving[IDENTITY].to_numpy(), layout, int(replaced.sum()))
        change = _apply(store, before, edit, dry_run, progress)
        return change._replace(notes=[*table.notes, *notes, *doubts, *change.notes])


def home_shards_of(store: Store, ids: pl.Series) -> np.ndarray:
    with store.opened() as snapshot:
        homes = snapshot.rows().index.group_by(IDENTITY).agg(pl.min(HOME))
    found = pl.Series(hash_ids(as_ids(ids))).replace_strict(
        homes[IDENTITY], homes[HOME], default=None
    )
    if unknown := as_ids(ids).filter(found.is_null()).to_list():
        raise DataError(f"The id {_first(unknown)} cannot be found in the model.")
    return found.to_numpy()


class _Edit(NamedTuple):
    action: Literal["forget", "add"]
    rows: StoredRows
    kept: np.ndarray
    identities: np.ndarray
    """One for each row that goes or comes."""
    layout: Layout
    replaced: int = 0


def _apply(
    store: Store, before: Snapshot, edit: _Edit, dry_run: bool, progress: Progress | None
) -> Change:
    store.check_model_file(before)
    old = before.contents
    try:
        planned = make_plan(edit.rows, edit.kept, before.specification, edit.layout)
        if len(planned.plan.classes) == 1 < len(old.plan.classes):
            raise DataError(f"It would leave one class, {planned.plan.classes[0]!r}.")
    except (DataError, SettingsError) as error:
        raise type(error)(
            f"Nothing was changed: no model could be trained after it. {error}"
        ) from error
    build = Build(planned, before.specification)
    causes = planned.plan.differences(old.plan) + differences(old.toolchain, toolchain())
    notes = [f"Every shard changes: {'; '.join(causes[:5])}."] if causes else []
    receipt = Receipt(
        time=(now := datetime.now(UTC)).isoformat(timespec="seconds"),
        action=edit.action,
        rows=len(edit.identities),
        id_hashes=sorted(salted(pl.Series(edit.identities).unique().to_numpy(), old.salt)),
        retrained=build.stale(),
        model_before=before.model_hash,
        model_after=None,
        replaced=edit.replaced,
    )
    if dry_run:
        return Change(receipt, None, notes)
    after, model = finish_build(build, old.salt, progress)
    receipt = msgspec.structs.replace(receipt, model_after=after.model_hash)
    name = f"receipt-{now:%Y%m%d%H%M%S%f}-{secrets.token_hex(16)}.json"
    after.receipts = before.receipts | {name: receipt}
    store.commit(after, model)
    notes += filter(None, [build.specification.point.shortfall(model.policy)])
    return Change(receipt, model, notes)


def _refuse_forgotten(
    store: Store, before: Snapshot, rows: StoredRows, arriving: pl.DataFrame
) -> None:
    stored = _among(arriving[IDENTITY].to_numpy(), rows.index[IDENTITY].to_numpy())
    fresh = arriving[ID, IDENTITY].filter(~stored)
    refused = fresh.filter(_forgotten_in(store, before, fresh).is_not_null())
    if len(refused):
        raise DataError(
            f"{_named(refused)} had been forgotten, so nothing was added. To learn from them "
            "again, give --allow-forgotten (in Python, allow_forgotten=True)."
        )


def _replaced(
    before: Snapshot, rows: StoredRows, arriving: pl.DataFrame
) -> tuple[np.ndarray, list[str]]:
    """Which stored rows give way, and notes on the arrivals that might have been meant to."""
    stored, identities = rows.index[IDENTITY].to_numpy(), arriving[IDENTITY].to_numpy()
    stored_pairs, pairs = stored ^ before.feature_hashes(), identities ^ _features(before, arriving)
    known, has_id = _among(identities, stored), arriving[ID].is_not_null().to_numpy()
    doubts = {
        "with a stored id but other features": known & has_id & ~_among(pairs, stored_pairs),
        "that repeat a stored one": known & ~has_id,
    }
    notes = [
        f"Rows {kind}: {found.sum():,}. The old ones stay."
        for kind, found in doubts.items()
        if found.any()
    ]
    return _among(stored_pairs, pairs[has_id]), notes


def _asked(before: Snapshot, ids: pl.Series | None, rows: pl.DataFrame | None) -> pl.DataFrame:
    """The ids and identities of the rows that are named one by one."""
    asked = [pl.DataFrame(schema={ID: pl.String, IDENTITY: pl.UInt64})]
    if ids is not None:
        if not before.contents.layout.has_ids:
            raise DataError(
                "This model was trained without ids. Give the rows themselves, with --rows FILE "
                "(in Python, X and y)."
            )
        ids = as_ids(ids).drop_nulls()
        asked.append(pl.DataFrame({ID: ids, IDENTITY: hash_ids(ids)}))
    if rows is not None:
        asked.append(rows[ID, IDENTITY])
    return pl.concat(asked).unique(maintain_order=True)


def _in_groups(before: Snapshot, rows: StoredRows, request: Request) -> np.ndarray:
    if request.groups is None:
        return np.zeros(len(rows.index), bool)
    if (column := before.contents.layout.group) is None:
        raise SettingsError("This model has no groups: it was trained without --shard-by.")
    stored, asked = as_ids(rows.column(column)), as_ids(request.groups).drop_nulls()
    if unknown := asked.filter(~asked.is_in(stored.unique().implode())).to_list():
        raise DataError(f"No row has {_first(unknown)} in {column!r}. Nothing was changed.")
    return stored.is_in(asked.implode()).fill_null(False).to_numpy()


def _matched(
    before: Snapshot, rows: StoredRows, table: Table, layout: Layout
) -> tuple[pl.DataFrame, list[str]]:
    """The table, identified, under the stored rows' column names."""
    if layout.has_ids != (table.ids is not None):
        have = "have ids, and these have none" if layout.has_ids else "have no ids, and these do"
        raise DataError(f"The model's rows {have}.")
    needed = [*before.contents.plan.schema.columns, *filter(None, [layout.group])]
    return identified_under(rows.header, table, needed, layout)


def _features(before: Snapshot, cells: pl.DataFrame) -> np.ndarray:
    return hash_rows(conform(cells, before.contents.plan.schema, before.contents.layout.separator))


def _forgotten_in(store: Store, before: Snapshot, rows: pl.DataFrame) -> pl.Series:
    """For each row, the time of the last receipt that forgot it, or null."""
    receipts = [each for each in store.receipts(before).values() if each.action == "forget"]
    times = {hashed: receipt.time for receipt in receipts for hashed in receipt.id_hashes}
    if not times:
        return pl.Series(dtype=pl.String).clear(len(rows))
    hashes = pl.Series(salted(rows[IDENTITY].to_numpy(), before.contents.salt), dtype=pl.String)
    return hashes.replace_strict(times, default=None, return_dtype=pl.String)


def _finished_before(store: Store, before: Snapshot, unknown: pl.DataFrame, more: bool) -> Change:
    """Unknown rows are an error, unless this request was interrupted and has now been finished."""
    times = _forgotten_in(store, before, unknown)
    if times.has_nulls():
        never = unknown.filter(times.is_null())
        raise DataError(f"{_named(never)} cannot be found in the model. Nothing was changed.")
    last = list(store.receipts(before).values())[-1]
    if store.recovered and not more and (times == last.time).all():
        return Change(last, None, ["An interrupted run had made this change. It is now complete."])
    raise DataError(
        f"{_named(unknown)} had been forgotten by {times.max()!s}. Nothing was changed."
    )


def _among(hashes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """NumPy's isin takes a second for each million hashes."""
    if len(others) > len(hashes):
        others = others[_among(others, hashes)]
    return pl.Series(hashes).is_in(pl.Series(others).implode()).to_numpy()


def _named(rows: pl.DataFrame) -> str:
    ids = rows[ID].drop_nulls().unique(maintain_order=True).to_list()
    return f"The id {_first(ids)}" if ids else f"{len(rows):,} of the rows"


def _first(names: list[str]) -> str:
    return f"{names[0]!r} (and {len(names) - 1:,} more)" if names[1:] else repr(names[0])
