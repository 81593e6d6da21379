"""The queue as one HTML page that sorts and filters."""

from collections.abc import Sequence
from importlib.resources import files
from typing import Any, NamedTuple

import polars as pl

from qtriage.analyst.queue.ranking import Queue
from qtriage.evaluation.pages import render_page
from qtriage.wording import compact, period

_TITLES = {
    "rank": "#",
    "bytes_sent": "Sent",
    "bytes_received": "Received",
    "interval": "Every",
    "protocol": "Proto",
}
_OURS = {
    *("verdict", "score", "host", "source", "destination", "port", "service", "names", "rows"),
    *("conversations", "alerts", "first_seen", "last_seen", "regularity", "row", "why"),
}


class Column(NamedTuple):
    title: str
    style: str
    texts: list[str]
    values: list[Any] | None
    """What a column of numbers sorts by."""


def queue_page(found: Queue, data: Sequence[str]) -> str:
    """A column that is blank throughout is left out."""
    frame = found.frame.drop("rows") if found.unit == "row" else found.frame
    below = ["why"]
    if "regularity" in frame.columns:  # Flows have too many columns for one line.
        below = ["names", "why", *frame.columns[frame.get_column_index("regularity") + 1 : -1]]
    details = [
        pl.concat_str(pl.lit(f"{_title(name)}: "), pl.selectors.by_name(name)) for name in below
    ]
    return render_page(
        files(__package__),
        queue=found,
        data=data,
        columns=[_column(cells) for cells in frame if cells.count() and cells.name not in below],
        details=frame.select(pl.concat_str(details, separator=" \u00b7 ", ignore_nulls=True))
        .to_series()
        .to_list(),
        verdicts=frame["verdict"].value_counts().sort("verdict").rows(),
        alerts=(~frame["verdict"].is_in(pl.Series(found.benign, dtype=pl.String).implode())),
    )


def _title(name: str) -> str:
    return _TITLES.get(name) or (name.replace("_", " ").capitalize() if name in _OURS else name)


def _column(cells: pl.Series) -> Column:
    name, title = cells.name, _title(cells.name)
    if cells.dtype.is_numeric():
        texts = ["" if value is None else _figure(name, value) for value in cells]
        return Column(
            title, "score" if name == "score" else "", texts, cells.fill_null(-1).to_list()
        )
    if cells.dtype.is_temporal():
        times = cells.dt.to_string("%Y-%m-%d %H:%M:%S").fill_null("")
        return Column(title, "time", times.to_list(), None)
    style = name if name == "verdict" else "word"
    return Column(title, style, cells.fill_null("").to_list(), None)


def _figure(name: str, value: float) -> str:
    if name.startswith("bytes"):
        return compact(value)
    if name == "interval":
        return period(value)
    return format(value, {"score": ".4f", "regularity": ".2f", "port": "d"}.get(name, ","))
