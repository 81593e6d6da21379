"""What a queue groups by, which cells it keeps as evidence, and the columns that it shows."""

from dataclasses import dataclass, field

import polars as pl

from qtriage.data.roles import plain_column
from qtriage.errors import DataError
from qtriage.escaping import as_text
from qtriage.models.model import Model
from qtriage.pipeline.carrying import carried_cells, carried_columns, id_column
from qtriage.readers import ReadOptions, Table
from qtriage.readers.flows import CONVERSATION, Flows
from qtriage.readers.names import distinct_names, find_column
from qtriage.readers.times import UTC
from qtriage.schema.cells import to_categories

_BYTES = ("bytes_sent", "bytes_received")
_FIELDS = (*CONVERSATION, "service", "name", *_BYTES)
_ORDER = (
    *("rank", "verdict", "score", "group", "host", *CONVERSATION, "service", "names"),
    *("conversations", "rows", "alerts", *_BYTES, "first_seen", "last_seen", "interval"),
    "regularity",
)


@dataclass
class Layout:
    """Settled by the first batch. Until `output`, a user's column goes by a name of ours."""

    unit: str
    keys: list[str]
    """Empty where each row stands alone."""
    has_flows: bool
    column: str | None
    """The one to group by."""
    id: str | None
    carried: list[str]
    """With the id first."""
    notes: dict[str, None] = field(default_factory=dict)
    _present: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, table: Table, model: Model, by: str | None, reading: ReadOptions) -> "Layout":
        has_flows, id = Flows.of(table) is not None, id_column(table, model, reading)
        ids = [id] if id else []
        if has_flows and by in (None, "conversation", "host"):
            return cls(by or "conversation", [*CONVERSATION], True, None, id, ids)
        if by is None:
            carried = carried_columns(table, model, reading)
            return cls("row", [], False, None, id, carried)
        if by in ("conversation", "host") and not find_column(table.cells.columns, by):
            raise DataError(
                f"--by {by} needs source and destination addresses, under names such as src_ip "
                "and dst_ip. Name a column to group by, or leave --by out to rank the rows."
            )
        column = plain_column(table.cells, by, "--by")
        return cls("group", ["group"], has_flows, column, id, ids)

    def evidence(self, table: Table) -> list[pl.Series]:
        copies = carried_cells(table.cells, self.carried)
        columns = [as_text(copy).alias(f"carried {at}") for at, copy in enumerate(copies)]
        if self.column:
            (values,) = carried_cells(table.cells, [self.column])
            is_category = table.kinds.get(self.column) == "category"
            columns.append(
                (to_categories(values) if is_category else as_text(values)).alias("group")
            )
        if self.has_flows:
            flows = Flows.of(table) or Flows(table, {})
            self._present.update(flows.columns)
            columns += [*flows.select(_FIELDS), self._times(flows)]
        return columns

    def _times(self, flows: Flows) -> pl.Series:
        """The ranking does not need them, so dates in doubt cost only their columns."""
        try:
            return flows.get("time")
        except DataError:
            self.notes["Dates that could be day first or month first are left blank."] = None
            return pl.Series("time", dtype=UTC).clear(flows.table.cells.height)

    def output(self, ranked: pl.DataFrame) -> pl.DataFrame:
        """A group shows the id or number of one of its rows: the one that `why` explains."""
        ranked = ranked.with_columns(rank=pl.int_range(1, pl.len() + 1))
        if self.has_flows:
            ranked = ranked.with_columns(
                pl.col("names").list.join(", ").replace("", None),
                *(pl.lit(None, pl.Int64).alias(n) for n in _BYTES if n not in self._present),
            )
        if not self.keys:
            ranked = ranked.drop("alerts")
        own = [name for name in _ORDER if name in ranked.columns]
        own += [] if self.id else ["row"]
        theirs = {f"carried {at}": name for at, name in enumerate(self.carried)}
        frame = ranked.select(*own, *theirs, "why")
        if self.column in own or self.column in self.carried:
            return _renamed(frame, theirs)
        return _renamed(frame, theirs | ({"group": self.column} if self.column else {}))


def _renamed(frame: pl.DataFrame, names: dict[str, str]) -> pl.DataFrame:
    """A user's column that is named like one of ours is the one that gets a number."""
    ours = [name for name in frame.columns if name not in names]
    distinct = distinct_names([*ours, *names.values()])[len(ours) :]
    return frame.rename(dict(zip(names, distinct, strict=True)))
