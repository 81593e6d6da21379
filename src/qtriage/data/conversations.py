"""How much evidence a class of flows has: its conversations, however many rows repeat them."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from qtriage.readers import Table
from qtriage.readers.flows import CONVERSATION, Flows
from qtriage.wording import listed

HANDFUL = 10
"""With fewer conversations than this, a class's score hangs on which of them is tested."""


def conversation_numbers(table: Table) -> np.ndarray | None:
    """For each flow, the number of its conversation's first row. None for other tables."""
    flows = Flows.of(table)
    if flows is None:
        return None
    ends = flows.select(CONVERSATION).with_row_index("row")
    # A flow with no address is in no conversation with the others that have none.
    unknown = pl.col("source").is_null() & pl.col("destination").is_null()
    if ends.select(unknown.all()).item():
        return None
    first = pl.when(unknown).then("row").otherwise(pl.col("row").first().over(CONVERSATION))
    return ends.select(first).to_series().to_numpy().astype(np.intp)


def conversations_by_class(labels: pl.Series, numbers: np.ndarray | None) -> dict[str, int]:
    """The fewest first. Empty for a table that holds no flows."""
    if numbers is None:
        return {}
    rows = pl.DataFrame({"class": labels, "conversations": numbers})
    return dict(rows.group_by("class").n_unique().sort("conversations", "class").iter_rows())


def handful_notes(conversations: Mapping[str, int]) -> list[str]:
    few = {name: count for name, count in conversations.items() if count < HANDFUL}
    if not few:
        return []
    return [
        f"Only a handful of conversations stand behind {listed(few)}. A model learns those, and "
        "may well miss another of the same kind. Add other captures."
    ]
