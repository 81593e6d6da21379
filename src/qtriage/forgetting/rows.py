"""The stored rows: cells as they were read, in parts that a change can mostly leave unread."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from qtriage.data.spill import Kept, loaded
from qtriage.encoders.hashing import mix
from qtriage.errors import DataError
from qtriage.forgetting.cache import Cache, Columns, part_name
from qtriage.forgetting.identity import as_ids, hash_ids, identities, sample_identities
from qtriage.forgetting.layout import Layout
from qtriage.models.sharded.settings import Sharding
from qtriage.models.sharded.shard_rule import home_shards, slices_of
from qtriage.readers import Table
from qtriage.readers.names import match_names, require_names
from qtriage.schema.number_style import settle_marks, with_plain_numbers

# Readers trim every column's name, so these cannot clash with the user's.
ID, LABEL, WEIGHT = " id", " label", " weight"
IDENTITY, KEY, HOME, SLICE = " identity", " key", " home", " slice"
SERIAL = " serial"
"""Random, and drawn anew whenever a row enters. So a set of serials stands for its rows."""

_PLACE = [KEY, HOME, SLICE, SERIAL]
INDEX = [LABEL, WEIGHT, IDENTITY, *_PLACE]
FINGERPRINT = pl.col(SERIAL).bitwise_xor()


def identified(table: Table, layout: Layout) -> pl.DataFrame:
    """The cells to store, with each row's id, label as it was written, weight and identity."""
    cells, labels = layout.typed(table.cells), written_labels(table)
    ids = pl.Series(dtype=pl.String).clear(len(cells)) if table.ids is None else as_ids(table.ids)
    weights = np.ones(len(cells)) if table.weights is None else table.weights
    if layout.of_samples:
        learnt = [column for column in cells if column.name not in layout.drop]
        hashes = sample_identities(pl.DataFrame(learnt), ids)
    else:
        hashes = identities(cells, layout.label_keys(labels), ids)
    return layout.without_unneeded(cells).with_columns(
        ids.alias(ID),
        labels.alias(LABEL),
        pl.Series(WEIGHT, weights, pl.Float64),
        pl.Series(IDENTITY, hashes),
    )


def as_table(stored: pl.DataFrame, layout: Layout) -> Table:
    ids = stored[ID] if layout.has_ids else None
    weights = stored[WEIGHT].to_numpy()
    return Table(stored[own_columns(stored)], labels=stored[LABEL], ids=ids, weights=weights)


def renamed_under(
    header: pl.DataFrame, table: Table, needed: list[str], layout: Layout
) -> tuple[Table, list[str]]:
    """The table under the column names of the stored rows' `header`; and notes."""
    if layout.has_ids != (table.ids is not None):
        have = "have ids, and these have none" if layout.has_ids else "have no ids, and these do"
        raise DataError(f"The model's rows {have}.")
    if layout.header:
        require_names(needed, table.cells.columns, "feature")
    found = match_names(own_columns(header), table.cells.columns)
    cells = table.cells.rename({theirs: ours for ours, theirs in found.items()})
    others = [name for name in cells.columns if name not in found] if layout.header else []
    empty_so_far = set(layout.in_header(others))
    unused = [name for name in others if name not in empty_so_far]
    for name in found:
        ours, theirs = header.schema[name], cells.schema[name]
        differ = ours.is_nested() != theirs.is_nested() and pl.Null not in (ours, theirs)
        if differ and not layout.is_unneeded(name):
            raise DataError(f"The column {name!r} holds {theirs}, but the model's {ours}.")
    notes = [f"The model has no column {name!r}, so it was left out." for name in unused]
    cells = cells.drop(unused)
    if layout.migrated:
        calls = [name for name, kind in layout.kinds.items() if kind == "calls"]
        skipped = [*calls, *filter(None, [layout.origin.id])]
        cells = with_plain_numbers(cells, settle_marks(cells, table.separator, skipped))
    return replace(table, cells=cells), notes


def identified_under(header: pl.DataFrame, table: Table, layout: Layout) -> pl.DataFrame:
    """A renamed table, identified, under the types of the stored rows' `header`."""
    try:
        labels = written_labels(table).cast(header[LABEL].dtype)
        arriving = identified(replace(table, written_labels=labels), layout)
        return pl.concat([header.drop(_PLACE), arriving], how="diagonal_relaxed")
    except pl.exceptions.PolarsError as error:
        cause = str(error).splitlines()[0]
        raise DataError(f"These rows' types do not fit the model's: {cause}") from error


def written_labels(table: Table) -> pl.Series:
    return table.labels if table.written_labels is None else table.written_labels


def own_columns(rows: pl.DataFrame) -> list[str]:
    """The user's columns."""
    return [name for name in rows.columns if not name.startswith(" ")]


def among(hashes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """NumPy's isin takes a second for each million hashes."""
    if len(others) > len(hashes):
        others = others[among(others, hashes)]
    return pl.Series(hashes).is_in(pl.Series(others).implode()).to_numpy()


def placed(
    rows: pl.DataFrame, sharding: Sharding, layout: Layout, stored: pl.DataFrame | None = None
) -> pl.DataFrame:
    """Identified rows with their keys, home shards and slices, beside the index `stored`."""
    keys = rows[IDENTITY].to_numpy()
    if rows[ID].has_nulls():
        # Equal rows without an id are numbered, or a much repeated one would be in a single shard.
        alike = [rows[IDENTITY, WEIGHT]]
        if stored is not None:
            alike.insert(
                0, stored[IDENTITY, WEIGHT].filter(among(stored[IDENTITY].to_numpy(), keys))
            )
        ranks = pl.concat(alike).select(pl.int_range(pl.len()).over(IDENTITY, WEIGHT))
        weighed = mix(keys, rows[WEIGHT].to_numpy().view(np.uint64))
        numbered = mix(weighed, ranks.to_series().tail(len(keys)).to_numpy())
        keys = np.where(rows[ID].is_null(), numbered, keys)
    keys = anchors = mix(keys, sharding.seed)
    if layout.group and layout.group in rows:
        groups = as_ids(rows[layout.group])
        anchors = np.where(groups.is_null(), keys, mix(hash_ids(groups), sharding.seed))
    return rows.with_columns(
        pl.Series(KEY, keys),
        pl.Series(HOME, home_shards(anchors, sharding.shards)),
        pl.Series(SLICE, slices_of(keys, sharding.slices)),
        pl.Series(SERIAL, np.random.default_rng().integers(2**64, size=len(keys), dtype=np.uint64)),
    )


@dataclass(frozen=True)
class StoredRows:
    """The parts end to end. Rows go by their positions in that order."""

    cache: Cache
    parts: list[str]
    indexes: list[pl.DataFrame]

    @classmethod
    def open(cls, cache: Cache, parts: list[str]) -> "StoredRows":
        return cls(cache, parts, cache.scan(parts, pl.col(INDEX)))

    @cached_property
    def index(self) -> pl.DataFrame:
        return pl.concat(self.indexes, how="vertical_relaxed")

    @property
    def header(self) -> pl.DataFrame:
        """No rows, under every column that some part has, each in a type that fits all parts."""
        return self.all_columns.header

    @cached_property
    def all_columns(self) -> Columns:
        first, *others = {each.key: each for each in map(self.cache.columns, self.parts)}.values()
        if not others:
            return first
        headers = [each.header for each in (first, *others)]
        return Columns.of(pl.concat(headers, how="diagonal_relaxed"))

    @property
    def columns(self) -> list[str]:
        return own_columns(self.header)

    def by_part(self, positions: np.ndarray) -> list[tuple[str, np.ndarray]]:
        """For ascending positions, the parts that hold them and the positions within each."""
        starts = np.cumsum([0, *map(len, self.indexes)])
        cuts = np.searchsorted(positions, starts)
        spans = zip(self.parts, starts, cuts, cuts[1:], strict=False)
        return [(part, positions[a:b] - start) for part, start, a, b in spans if a < b]

    def whole(self, part: str) -> pl.DataFrame:
        rows = self.cache.part(part)
        if self.cache.columns(part).key == self.all_columns.key:
            return rows
        return pl.concat([self.header, rows], how="diagonal_relaxed")

    def take(self, positions: np.ndarray) -> pl.DataFrame:
        frames = [self.whole(part)[within] for part, within in self.by_part(positions)]
        return pl.concat([self.header, *frames])

    def ids(self, positions: np.ndarray) -> list[str | None]:
        found = self.by_part(positions)
        columns = self.cache.scan([part for part, _ in found], pl.col(ID))
        return [id_ for ids, (_, at) in zip(columns, found, strict=True) for id_ in ids[ID][at]]

    def column(self, name: str) -> pl.Series:
        frames = self.cache.scan(self.parts, pl.selectors.by_name(name, SERIAL, require_all=False))
        return pl.concat([self.header[[name]], *frames], how="diagonal_relaxed")[name]

    def joined_by(self, rows: pl.DataFrame) -> "StoredRows":
        """With placed rows as a last part."""
        name = part_name("arriving", rows.select(FINGERPRINT).item())
        self.cache.hold(name, rows := rows.rechunk())  # One chunk is far faster to gather from.
        return StoredRows(self.cache, [*self.parts, name], [*self.indexes, rows[INDEX]])

    def regrouped(self, kept: np.ndarray, groups: np.ndarray, layout: Layout) -> "StoredRows":
        """The marked rows alone, in the order of their `groups`, with one part for each.

        Unchanged parts are not read, and the others once.
        """
        members = pl.DataFrame({"group": groups, SERIAL: self.index[SERIAL].filter(kept)})
        fingerprints = members.group_by("group").agg(FINGERPRINT).sort("group").rows()
        names = {group: part_name(fingerprint) for group, fingerprint in fingerprints}
        indexes = dict(zip(self.parts, self.indexes, strict=True))
        new = [group for group, name in names.items() if name not in indexes]
        moving = kept.copy()
        moving[kept] = arriving = np.isin(groups, np.array(new, groups.dtype), kind="table")
        pieces = self._pieces(np.flatnonzero(moving), groups[arriving])
        for group in new:
            rows = layout.trimmed(pl.concat(map(loaded, pieces.pop(group)), rechunk=True))
            self.cache.hold(names[group], rows)
            indexes[names[group]] = rows[INDEX]
        parts = list(names.values())
        return StoredRows(self.cache, parts, [indexes[name] for name in parts])

    def _pieces(self, positions: np.ndarray, groups: np.ndarray) -> dict[int, list[Kept]]:
        """For each group, its rows from each part."""
        pieces, done = defaultdict(list), 0
        for part, within in self.by_part(positions):
            rows, own = self.whole(part), groups[done : done + len(within)]
            for group in np.unique(own).tolist():
                pieces[group].append(self.cache.kept(rows[within[own == group]]))
            done += len(within)
        return pieces
