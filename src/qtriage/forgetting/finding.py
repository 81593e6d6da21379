"""Finding rows by any of their names, among the stored ones and in the receipts."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from qtriage.errors import DataError
from qtriage.forgetting.history import History
from qtriage.forgetting.identity import HASH, as_ids, file_names, folded, hash_groups, hash_ids
from qtriage.forgetting.migration import former_cell_hashes, former_id_hashes
from qtriage.forgetting.receipts import salted
from qtriage.forgetting.rows import ID, IDENTITY, LABEL, StoredRows, among, own_columns
from qtriage.forgetting.snapshot import Contents
from qtriage.readers import Table
from qtriage.readers.names import name_key

Keys = list[tuple[np.ndarray, np.ndarray]]
"""Places, such as rows' numbers, with a hash for each. A place can have several hashes."""


class Found(NamedTuple):
    """Pairs of a place among the names that were asked for, and the position of a row."""

    places: np.ndarray
    positions: np.ndarray

    def stored(self, asked: int) -> np.ndarray:
        return np.bincount(self.places, minlength=asked) > 0


def qualified(values: pl.Series, column: str) -> pl.Series:
    """Other ids than the model's own. A bare number could be any column's, so it gets a prefix.

    >>> qualified(pl.Series(["7", "Cx7"]), "Flow ID").to_list()
    ['flowid=7', 'Cx7']
    """
    ids = as_ids(values)
    is_number = ids.str.contains(r"^-?[\d.]{1,31}$").fill_null(False)
    return (f"{name_key(column)}=" + ids).zip_with(is_number, ids)


@dataclass
class Finder:
    rows: StoredRows
    contents: Contents
    history: History

    @cached_property
    def identities(self) -> np.ndarray:
        return self.rows.index[IDENTITY].to_numpy()

    def other_id_columns(self, rows: pl.DataFrame) -> list[str]:
        layout, features = self.contents.layout, self.contents.plan.schema.columns
        return [
            name
            for name in own_columns(rows)
            if name not in features
            and layout.is_other_id(name)
            and not rows[name].dtype.is_nested()
        ]

    @cached_property
    def names(self) -> list[pl.Series]:
        """Each stored row's names besides its identity: its path, and its other ids."""
        layout, left_out = self.contents.layout, self.contents.plan.schema.dropped
        # The header takes a look at every part, which the schema can mostly spare.
        may_have = self.rows.parts != self.contents.parts or any(map(layout.is_other_id, left_out))
        columns = self.other_id_columns(self.rows.header) if may_have else []
        paths = [self.rows.column(ID)] if layout.of_samples else []
        others = [qualified(self.rows.column(name), name) for name in columns]
        return [folded(names) for names in paths + others]

    @cached_property
    def groups(self) -> pl.Series:
        if (column := self.contents.layout.group) not in self.rows.columns:
            return pl.Series(dtype=pl.String).clear(len(self.identities))
        return folded(self.rows.column(column))

    def find(self, ids: pl.Series) -> Found:
        """The rows that have any of these ids."""
        hashes, asked = pl.Series(hash_ids(ids)), folded(ids)
        pairs = [_pairs(hashes, self.rows.index[IDENTITY])]
        pairs += [_pairs(asked, names) for names in self.names]
        if not self.contents.layout.of_samples:
            return _found(pairs)
        pairs.append(self._moved(ids, _found(pairs)))
        # A sample that was stored under two labels is still one sample.
        places, positions = _found(pairs)
        copies = _pairs(pl.Series(self.identities[positions]), self.rows.index[IDENTITY])
        return _found([copies.with_columns(place=places[copies["place"].to_numpy()])])

    def find_groups(self, groups: pl.Series) -> Found:
        return _found([_pairs(folded(groups), self.groups)])

    def knows(self, ids: pl.Series) -> np.ndarray:
        """Whether each is stored, or has been."""
        erased = self.erasures(self.id_keys(ids), len(ids)).is_not_null().to_numpy()
        return np.asarray(self.find(ids).stored(len(ids)) | erased)

    def id_keys(self, ids: pl.Series) -> Keys:
        places = ids.is_not_null().arg_true().to_numpy()
        ids = as_ids(ids.drop_nulls())
        former = former_id_hashes(ids) if len(ids) and self.history.began_in_format_1 else []
        return [(places, hashes) for hashes in (hash_ids(ids), *former)]

    def group_keys(self, groups: pl.Series) -> Keys:
        return [(groups.is_not_null().arg_true().to_numpy(), hash_groups(groups.drop_nulls()))]

    def row_keys(self, rows: pl.DataFrame, table: Table | None = None) -> Keys:
        """For identified rows, their identities and all their ids. `table` has their cells."""
        if not self.history.forgotten:
            return []
        keys = [(np.arange(len(rows)), rows[IDENTITY].to_numpy())]
        if self.contents.layout.of_samples or self.history.began_in_format_1:
            keys += self.id_keys(rows[ID])
        if table and self.history.began_in_format_1 and rows[ID].has_nulls():
            former = former_cell_hashes(table, rows[LABEL], self.contents.layout)
            keys.append((np.arange(len(rows)), former))
        for name in self.other_id_columns(rows):
            keys += self.id_keys(qualified(rows[name], name))
        return keys

    def row_group_keys(self, rows: pl.DataFrame) -> Keys:
        column = self.contents.layout.group
        if not self.history.forgotten or column is None or column not in rows:
            return []
        return self.group_keys(as_ids(rows[column]))

    def forgotten(self, keys: Keys) -> list[tuple[int, str]]:
        """The places that have a forgotten hash, each with that hash as receipts have it."""
        if not any(len(places) for places, _ in keys) or not (forgotten := self.history.forgotten):
            return []
        return [
            (int(place), hashed)
            for places, hashes in keys
            for place, hashed in zip(places, salted(hashes, self.contents.salt), strict=True)
            if hashed in forgotten
        ]

    def erasures(self, keys: Keys, count: int) -> pl.Series:
        """For each of `count` places, the name of the receipt that forgot it, or null."""
        receipts: list[str | None] = [None] * count
        for place, hashed in self.forgotten(keys):
            receipts[place] = self.history.forgotten[hashed]
        return pl.Series(receipts, dtype=pl.String)

    def absences(
        self, unknown: pl.Series, keys: Callable[[pl.Series], Keys]
    ) -> tuple[pl.Series, list[str]]:
        """For names that no stored row has, their `erasures`; and those that have none."""
        erasures = self.erasures(keys(unknown), len(unknown))
        return erasures, unknown.filter(erasures.is_null()).to_list()

    def ended_by(self, gone: np.ndarray) -> np.ndarray:
        """The hashes of the identities, paths and hash-like ids that only these rows have.

        Other ids, such as one made of a flow's addresses, may well come again for other rows.
        """
        hashes = self.identities[gone]
        remaining = self.identities[among(self.identities, hashes) & ~gone]
        ended = [hashes[~among(hashes, remaining)]]
        for names in self.names:
            going = names.filter(gone).drop_nulls()
            if names.name != ID:
                going = going.filter(going.str.contains(HASH))
            shared = ~gone[(found := self.find(going)).positions]
            ended.append(np.delete(hash_ids(going), found.places[shared]))
        return np.concatenate(ended)

    def _moved(self, paths: pl.Series, found: Found) -> pl.DataFrame:
        """A path that is unknown goes by its file's name, if no two stored samples share one."""
        unknown = pl.Series(~found.stored(len(paths)))
        asked, stored = file_names(paths), file_names(self.names[0])
        samples = pl.DataFrame([stored, self.rows.index[IDENTITY]]).unique()
        if not unknown.any() or samples[ID].is_duplicated().any():
            return _pairs(asked.clear(), stored)
        unknown &= self.erasures(self.id_keys(paths), len(paths)).is_null()
        return _pairs(asked.set(~unknown, None), stored)


def _pairs(asked: pl.Series, stored: pl.Series) -> pl.DataFrame:
    hits = stored.is_in(asked.drop_nulls().implode()).fill_null(False)
    rows = pl.DataFrame({"name": stored.filter(hits), "position": hits.arg_true()})
    names = asked.alias("name").to_frame().with_row_index("place")
    return names.join(rows, on="name")["place", "position"]


def _found(pairs: list[pl.DataFrame]) -> Found:
    distinct = pl.concat(pairs, how="vertical_relaxed").unique().sort("position", "place")
    return Found(*(column.cast(pl.Int64).to_numpy() for column in distinct))


def first_of(names: list[str]) -> str:
    return f"{names[0]!r} (and {len(names) - 1:,} more)" if names[1:] else repr(names[0])


def refuse_shared_ids(ids: pl.Series, way_out: str) -> None:
    """`ids` has an entry for each stored row that a sheet's lines found."""
    if shared := ids.filter(ids.is_duplicated()).unique().sort().to_list():
        raise DataError(
            f"Several stored rows have the id {first_of(shared)}, and its line means one of them. "
            f"Nothing was changed: {way_out}."
        )
