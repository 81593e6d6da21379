"""What the user and the format said of the columns. No fact in here comes from a row."""

import dataclasses
from collections import Counter
from collections.abc import Iterable
from itertools import compress

import polars as pl
from msgspec import Struct, field
from msgspec.structs import replace

from qtriage.data.origin import Origin
from qtriage.encoders.hashing import hash_texts
from qtriage.readers.names import name_key, name_words
from qtriage.readers.table import Kind, Table
from qtriage.schema.columns import Schema
from qtriage.schema.identifiers import is_row_id
from qtriage.schema.inference import ON_REQUEST, holds_records, infer_schema
from qtriage.schema.labels import label_keys, merge_spellings

GROUP = "the group that chooses a row's shard"
CATEGORIES = pl.selectors.categorical() | pl.selectors.enum()
_BLANK_RECORD = pl.Struct({"record": pl.Boolean})


def name_hashes(names: Iterable[str]) -> tuple[int, ...]:
    return tuple(hash_texts(names).tolist())


def with_settled_keys(table: Table) -> Table:
    """JSON's keys in one case. The reader spells each as the first record does, which may go.

    >>> cells = pl.DataFrame(schema=["BYTES", "Dst_Port", "SrcIP"])
    >>> with_settled_keys(Table(cells, "jsonl")).cells.columns
    ['bytes', 'dst_port', 'srcIP']
    """
    if table.format != "jsonl" or table.inputs:
        return table
    columns, names = table.cells.columns, {}
    spellings = Counter(map(name_key, columns))
    for name in filter(None, [*columns, table.target]):
        if spellings[name_key(name)] < 2:
            keeps_words = name_words(name.lower()) == name_words(name)
            names[name] = name.lower() if keeps_words else name[0].lower() + name[1:]
    keep = tuple(names.get(name, name) for name in table.keep)
    return dataclasses.replace(table.renamed(names), keep=keep)


class Layout(Struct, frozen=True):
    origin: Origin = field(default=Origin(), name="source")
    kinds: dict[str, Kind] = {}
    keep: tuple[str, ...] = ()
    drop: dict[str, str] = {}
    guard: bool = True
    has_ids: bool = False
    group: str | None = None
    """The column whose equal values share a shard."""
    order: tuple[int, ...] = ()
    """The header, as hashes: a name must go with the last row that fills its column."""
    header: bool = True
    """False where, as in JSON, any row can bring a new column."""
    options: tuple[str, ...] = ()
    """The names of the reading options that shaped the rows, which later rows need too."""
    separator: str | None = None
    """That of the first CSV file, by which all rows' numbers are read."""
    migrated: bool = False
    """Whether the store began in format 1, whose cells have no decimal commas or groups, and whose
    JSON keys are spelt as its first record had them."""

    @classmethod
    def of(cls, table: Table, group: str | None = None) -> "Layout":
        """With what the columns' types say of their kinds, which `typed` would lose."""
        typed: dict[str, Kind] = dict.fromkeys(table.cells.select(CATEGORIES).columns, "category")
        return cls(
            origin=Origin.of(table),
            kinds=typed | table.kinds,
            keep=table.keep,
            drop=table.excluded,
            guard=table.guard,
            has_ids=table.ids is not None,
            group=group,
            order=name_hashes(table.cells.columns if table.header else ()),
            header=table.header,
            options=table.options,
            separator=table.separator,
        )

    def joined_by(self, later: "Layout") -> "Layout":
        """With what the format says of the columns that later rows bring."""
        if self.header:
            return self
        carried = tuple(dict.fromkeys(self.origin.carried + later.origin.carried))
        drop = {name: reason for name, reason in later.drop.items() if name not in self.keep}
        origin = replace(self.origin, carried=carried)
        return replace(self, origin=origin, kinds=later.kinds | self.kinds, drop=drop | self.drop)

    def typed(self, cells: pl.DataFrame) -> pl.DataFrame:
        """Categories and records have types that spell out what rows hold. No type here does."""
        records = [
            pl.lit(None, _BLANK_RECORD).alias(name)
            for name, dtype in cells.schema.items()
            if holds_records(dtype) and self.kinds.get(name) != "sparse"
        ]
        return cells.with_columns(CATEGORIES.cast(pl.String), *records)

    def without_unneeded(self, cells: pl.DataFrame) -> pl.DataFrame:
        """Of a column that can never be learnt from, only whether each cell was filled."""
        filled = (cells[name].is_not_null() for name in cells.columns if self.is_unneeded(name))
        return cells.with_columns(flags.set(~flags, None) for flags in filled)

    def is_unneeded(self, name: str) -> bool:
        return name in self.drop and name != self.group and not self.is_other_id(name)

    def is_other_id(self, name: str) -> bool:
        """Whether rows can be named by this column too, as a report is by its `sha256`."""
        if name in (self.origin.id, self.group) or self.drop.get(name) == ON_REQUEST:
            return False
        return is_row_id(name)

    @property
    def of_samples(self) -> bool:
        """Whether the ids are the paths of files."""
        return self.has_ids and self.origin.id == "file"

    def in_header(self, names: list[str]) -> list[str]:
        """Those that the header of the training rows had, in its order."""
        places = {hashed: at for at, hashed in enumerate(self.order)}
        pairs = zip(name_hashes(names), names, strict=True)
        found = sorted((places[hashed], name) for hashed, name in pairs if hashed in places)
        return [name for _, name in found]

    @property
    def from_files(self) -> bool:
        """Spellings of labels from files are merged. Those from Python are taken as they are."""
        return self.origin.format is not None and not self.origin.inputs

    def classes_of(self, labels: pl.Series) -> pl.Series:
        return merge_spellings(labels)[0] if self.from_files else labels

    def label_keys(self, labels: pl.Series) -> pl.Series:
        """The same for all labels of one class, whichever spelling is the commonest."""
        if not self.from_files:
            return labels
        spellings = labels.unique()
        return labels.replace_strict(spellings, label_keys(spellings), return_dtype=pl.String)

    def trimmed(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Without the columns that none of these rows fills, unless they are left out by name."""
        named = self.drop if self.header else {}
        empty = compress(rows.columns, rows.null_count().to_numpy()[0] == rows.height)
        gone = {name for name in empty if name not in named and not name.startswith(" ")}
        return rows[[name for name in rows.columns if name not in gone]] if gone else rows

    def infer_schema(self, cells: pl.DataFrame, labels: pl.Series) -> Schema:
        present = set(cells.columns)
        return infer_schema(
            cells[self.in_header(cells.columns) if self.header else sorted(present)],
            labels,
            kinds={name: kind for name, kind in self.kinds.items() if name in present},
            keep=[name for name in self.keep if name in present],
            drop={name: reason for name, reason in self.drop.items() if name in present},
            guard=self.guard,
            separator=self.separator,
        ).schema

    def within(self, columns: list[str]) -> "Layout":
        """Without what the format said of columns that no row has any more."""
        if self.header:
            return self
        present = set(columns)
        kinds = {name: kind for name, kind in self.kinds.items() if name in present}
        asked = (ON_REQUEST, GROUP)
        drop = {name: why for name, why in self.drop.items() if name in present or why in asked}
        origin = replace(self.origin, carried=tuple(sorted(present & set(self.origin.carried))))
        return replace(self, origin=origin, kinds=kinds, drop=drop)
