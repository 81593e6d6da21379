"""Adding rows, correcting labels, and taking either back."""

from typing import NamedTuple

import msgspec
import numpy as np
import polars as pl

from qtriage.decision.point import class_number
from qtriage.errors import DataError, ModelError
from qtriage.forgetting.changes import (
    Change,
    Edit,
    Terms,
    apply,
    feature_hashes,
    new_receipt,
    renamed,
)
from qtriage.forgetting.erasing import rows_named
from qtriage.forgetting.finding import Finder, first_of, qualified, refuse_shared_ids
from qtriage.forgetting.identity import as_ids
from qtriage.forgetting.layout import Layout
from qtriage.forgetting.receipts import Receipt
from qtriage.forgetting.rows import (
    ID,
    IDENTITY,
    LABEL,
    SERIAL,
    StoredRows,
    among,
    identified_under,
    placed,
)
from qtriage.forgetting.snapshot import LastAdd, Snapshot
from qtriage.forgetting.store import Store
from qtriage.models.sharded.training import sharding_of
from qtriage.readers import Table
from qtriage.readers.names import match_names
from qtriage.readers.reports.behaviour import check_counted_alike

_ALLOW = (
    "had been forgotten, so nothing was added. To learn from them again, give --allow-forgotten "
    "(in Python, allow_forgotten=True)."
)


class Corrections(NamedTuple):
    ids: pl.Series
    labels: pl.Series
    """Null where the label is to stay."""
    column: str | None = None
    """The header of the ids."""
    one_row_each: bool = False


class _Arrival(NamedTuple):
    rows: pl.DataFrame
    """Identified."""
    replaced: np.ndarray
    """For each stored row, whether it gives way."""
    layout: Layout


def add(store: Store, table: Table, terms: Terms, allow_forgotten: bool = False) -> Change:
    """A row with the id and the features of a stored one takes its place: a corrected label."""
    with store.opened(writing=not terms.dry_run) as before:
        finder = Finder(rows := before.rows(), before.contents, store.history(before))
        check_counted_alike(before.contents.layout.kinds, table.cells.columns)
        layout = before.contents.layout.joined_by(Layout.of(table))
        table, notes = renamed(before, rows, table, layout)
        arriving = identified_under(rows.header, table, layout)
        readmitted = _forgotten(finder, table, arriving, allow_forgotten)
        replaced, doubts = _replaced(before, finder, arriving)
        receipt = msgspec.structs.replace(_receipt(before, arriving), readmitted_hashes=readmitted)
        change = _commit(store, before, rows, _Arrival(arriving, replaced, layout), receipt, terms)
        return change._replace(notes=[*table.notes, *notes, *doubts, *change.notes])


def correct(store: Store, corrections: Corrections, terms: Terms) -> Change:
    """Give stored rows other labels. It is an `add` of those rows, which `undo` takes back."""
    with store.opened(writing=not terms.dry_run) as before:
        finder = Finder(rows := before.rows(), before.contents, store.history(before))
        layout, filled = before.contents.layout, corrections.labels.is_not_null()
        if not layout.has_ids:
            raise DataError("This model was trained without ids, so labels alone name no rows.")
        ids = as_ids(corrections.ids).filter(filled)
        if ids.has_nulls():
            raise DataError(f"{ids.null_count():,} of the labels have no id.")
        others = finder.other_id_columns(rows.header)
        if corrections.column and match_names([corrections.column], others):
            ids = qualified(ids, corrections.column)
        found = finder.find(ids)
        unknown = ids.filter(~found.stored(len(ids))).unique(maintain_order=True)
        erasures, never = finder.absences(unknown, finder.id_keys)
        if never and not terms.ignore_missing:
            raise DataError(
                f"The id {first_of(never)} cannot be found in the model. Nothing was changed. To "
                "add new rows, give their data too. To pass over them, give --ignore-missing "
                "(in Python, ignore_missing=True)."
            )

        labels = _as_stored(before, rows, corrections.labels.filter(filled)).gather(found.places)
        pairs = pl.DataFrame({"at": found.positions, ID: ids.gather(found.places), LABEL: labels})
        pairs = pairs.with_columns(key=layout.label_keys(labels))
        pairs = pairs.unique(["at", "key"], keep="first", maintain_order=True)
        if twice := pairs.filter(pl.col("at").is_duplicated())[ID].unique().sort().to_list():
            raise DataError(f"The id {first_of(twice)} is given two labels. Nothing was changed.")
        if corrections.one_row_each:
            refuse_shared_ids(pairs[ID], "give the labels to `train DATA --labels`")
        pairs = pairs.filter(pairs["key"] != layout.label_keys(rows.index[LABEL][pairs["at"]]))

        arriving = rows.take(pairs["at"].to_numpy()).with_columns(pairs[LABEL])
        if arriving[ID].has_nulls():
            raise DataError("A row that has no id cannot be relabelled. Forget it, and add it.")
        receipt = msgspec.structs.replace(
            _receipt(before, arriving),
            forgotten_before=erasures.count(),
            missing=erasures.null_count(),
        )
        if not len(arriving):
            return Change(receipt, None, [])
        replaced = np.zeros(len(rows.index), bool)
        replaced[pairs["at"].to_numpy()] = True
        return _commit(store, before, rows, _Arrival(arriving, replaced, layout), receipt, terms)


def undo(store: Store, terms: Terms) -> Change:
    with store.opened(writing=not terms.dry_run) as before:
        if before.strays:
            raise ModelError(
                "The folder was put back from a copy, so undo could bring back forgotten rows."
            )
        if (last_add := before.contents.last_add) is None:
            raise DataError("There is nothing to undo: only the last add can be taken back, once.")
        rows = before.and_replaced(own := before.rows())
        added = before.cache.artifact(last_add.added, np.ndarray)
        going = among(rows.index[SERIAL].to_numpy(), added)
        receipt = msgspec.structs.replace(
            new_receipt(before, "undo", int(going.sum()), rows.index[IDENTITY].to_numpy()[going]),
            replaced=len(rows.index) - len(own.index),
        )
        layout = before.contents.layout.joined_by(last_add.layout)
        return apply(store, before, Edit(rows, ~going, layout, None), receipt, terms)


def _receipt(before: Snapshot, arriving: pl.DataFrame) -> Receipt:
    return new_receipt(before, "add", len(arriving), arriving[IDENTITY].to_numpy())


def _commit(
    store: Store,
    before: Snapshot,
    rows: StoredRows,
    arrival: _Arrival,
    receipt: Receipt,
    terms: Terms,
) -> Change:
    arriving, replaced, layout = arrival
    arriving = placed(arriving, sharding_of(before.specification), layout, rows.index)
    giving_way = rows.take(np.flatnonzero(replaced))
    last_add = LastAdd.of(arriving[SERIAL].to_numpy(), giving_way, layout, before.cache)
    kept = np.append(~replaced, np.ones(len(arriving), bool))
    edit = Edit(rows.joined_by(arriving), kept, layout, last_add)
    receipt = msgspec.structs.replace(receipt, replaced=len(giving_way))
    return apply(store, before, edit, receipt, terms)


def _forgotten(finder: Finder, table: Table, arriving: pl.DataFrame, allowed: bool) -> list[str]:
    """The salted hashes of the forgotten ids and groups that these rows have."""
    layout, keys = finder.contents.layout, finder.row_keys(arriving, table)
    by_id, by_group = finder.forgotten(keys), finder.forgotten(finder.row_group_keys(arriving))
    if by_id and not allowed:
        raise DataError(f"{rows_named(arriving[sorted({at for at, _ in by_id})])} {_ALLOW}")
    if by_group and layout.group and not allowed:
        groups = as_ids(arriving[layout.group]).gather([at for at, _ in by_group])
        raise DataError(f"The group {first_of(groups.unique().sort().to_list())} {_ALLOW}")
    return sorted({hashed for _, hashed in by_id + by_group})


def _replaced(
    before: Snapshot, finder: Finder, arriving: pl.DataFrame
) -> tuple[np.ndarray, list[str]]:
    """Which stored rows give way, and notes on the arrivals that might have been meant to."""
    stored, identities = finder.identities, arriving[IDENTITY].to_numpy()
    stored_pairs = stored ^ before.feature_hashes()
    pairs = identities ^ feature_hashes(before, arriving)
    known, has_id = among(identities, stored), arriving[ID].is_not_null().to_numpy()
    if before.contents.layout.of_samples:
        known = known | arriving[ID].is_in(finder.names[0].implode()).fill_null(False).to_numpy()
    doubts = {
        "with a stored id but other features": known & has_id & ~among(pairs, stored_pairs),
        "that repeat a stored one": known & ~has_id,
    }
    notes = [
        f"Rows {kind}: {found.sum():,}. The old ones stay."
        for kind, found in doubts.items()
        if found.any()
    ]
    return among(stored_pairs, pairs[has_id]), notes


def _as_stored(before: Snapshot, rows: StoredRows, labels: pl.Series) -> pl.Series:
    """Labels in the stored type and, where spellings are not merged, in that of their class."""
    classes, layout = before.contents.plan.classes, before.contents.layout
    dtype, text = rows.header[LABEL].dtype, labels.cast(pl.String)
    stored: dict[str, object] = {}
    for label in text.unique():
        number = class_number(label, classes)
        if number is None:
            stored[label] = layout.origin.label_map.get(label.lower()) or label
        else:
            stored[label] = label if layout.from_files else classes[number]
    try:
        values = [pl.Series([value]).cast(dtype) for value in stored.values()]
        distinct = pl.concat([pl.Series(dtype=dtype), *values])
        return text.replace_strict(pl.Series(list(stored), dtype=pl.String), distinct).cast(dtype)
    except pl.exceptions.PolarsError as error:
        raise DataError(f"These labels are not of the model's type, {dtype}.") from error
