"""What the user and the format said of the columns. No fact in here comes from a row."""

import polars as pl
from msgspec import Struct, field
from msgspec.structs import replace

from qtriage.data.origin import Origin
from qtriage.readers.table import Kind, Table
from qtriage.schema.columns import Schema
from qtriage.schema.inference import ON_REQUEST, holds_records, infer_schema
from qtriage.schema.labels import label_keys, merge_spellings

GROUP = "the group that chooses a row's shard"
CATEGORIES = pl.selectors.categorical() | pl.selectors.enum()
_BLANK_RECORD = pl.Struct({"record": pl.Boolean})


class Layout(Struct, frozen=True):
    origin: Origin = field(default=Origin(), name="source")
    kinds: dict[str, Kind] = {}
    keep: tuple[str, ...] = ()
    drop: dict[str, str] = {}
    guard: bool = True
    has_ids: bool = False
    group: str | None = None
    """The column whose equal values share a shard."""
    header: bool = True
    """False where, as in JSON, a column is there only as long as some row has a value in it."""
    options: tuple[str, ...] = ()
    """The names of the reading options that shaped the rows, which later rows need too."""
    separator: str | None = None
    """That of the first CSV file, by which all rows' numbers are read."""

    @classmethod
    def of(cls, table: Table, group: str | None = None) -> "Layout":
        """With what the columns' types say of their kinds, which `storable` would lose."""
        typed: dict[str, Kind] = dict.fromkeys(table.cells.select(CATEGORIES).columns, "category")
        return cls(
            origin=Origin.of(table),
            kinds=typed | table.kinds,
            keep=table.keep,
            drop=table.excluded,
            guard=table.guard,
            has_ids=table.ids is not None,
            group=group,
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

    def storable(self, cells: pl.DataFrame) -> pl.DataFrame:
        """Categories and records have types that spell out what rows hold. No type here does."""
        records = [
            pl.lit(None, _BLANK_RECORD).alias(name)
            for name, dtype in cells.schema.items()
            if holds_records(dtype) and self.kinds.get(name) != "sparse"
        ]
        return cells.with_columns(CATEGORIES.cast(pl.String), *records)

    @property
    def from_files(self) -> bool:
        """Spellings of labels from files are merged. Those from Python are taken as they are."""
        return self.origin.format is not None and not self.origin.inputs

    def classes_of(self, labels: pl.Series) -> pl.Series:
        return merge_spellings(labels)[0] if self.from_files else labels

    def label_keys(self, labels: pl.Series) -> pl.Series:
        """The same for all labels of one class, whichever spelling is the commonest."""
        return label_keys(labels) if self.from_files else labels

    def trimmed(self, rows: pl.DataFrame) -> pl.DataFrame:
        if self.header:
            return rows
        return rows[[cells.name for cells in rows if cells.count() or cells.name.startswith(" ")]]

    def infer_schema(self, cells: pl.DataFrame, labels: pl.Series) -> Schema:
        present = set(cells.columns)
        return infer_schema(
            cells if self.header else cells[sorted(present)],
            labels,
            kinds=self.kinds,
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
