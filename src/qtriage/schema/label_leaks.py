"""The leak guard's second half: columns that are another label."""

import re

import numpy as np
import polars as pl

from qtriage.readers.names import hints_at_label, is_quantity, name_key, name_words, states_label
from qtriage.readers.reports.behaviour import count_names
from qtriage.schema.kinds import Column, is_destination_port

OTHER_LABEL = "another label"
RECODED = "another label: each class has one value of it"

_MEASURED = re.compile(r"\b(proto|protocol|service|flags?|state|port|ttl|bytes|packets|pkts)\b")
_AGREEMENT = 0.95
_FEWEST_ROWS, _SMALLEST_SHARE = 20, 0.1


class LabelLeakGuard:
    """Finds columns that restate the labels.

    Strength alone never convicts: a measurement may predict the label perfectly. A column must also
    be named as labels are, or hold the classes' names, or not vary within any class.
    """

    def __init__(self, labels: pl.Series) -> None:
        self._labels = labels.alias("label")
        rows = self._labels.to_frame().with_row_index("row")
        self._peers = (
            rows.select(pl.min("row").over("label")).to_series().to_numpy().astype(np.intp)
        )
        classes = labels.unique().drop_nulls().cast(pl.String)
        self._class_names = {name_key(name) for name in classes if re.search(r"[^\W\d]", name)}

    def reason(self, column: Column) -> str | None:
        """Why the column is another label, or None."""
        values = column.values
        if column.kind == "calls" or values.name in count_names():
            return None
        words = name_words(values.name)
        if states_label(values.name):
            return OTHER_LABEL
        if _MEASURED.search(words) or is_destination_port(values.name):
            return None
        if self._speaks_of_classes(column) and self._agrees(values):
            return OTHER_LABEL
        return RECODED if self._follows_from_class(values) else None

    def _speaks_of_classes(self, column: Column) -> bool:
        name = column.values.name
        names_a_class = not self._class_names.isdisjoint(name_words(name).split())
        if hints_at_label(name) or (names_a_class and not is_quantity(name)):
            return True
        if column.kind != "category":
            return False
        spellings = column.values.unique().str.to_lowercase().str.replace_all(r"[\s_]", "")
        return spellings.is_in(self._class_names).any()

    def _agrees(self, values: pl.Series) -> bool:
        """A coarser label follows from the class, and the class follows from a finer one."""
        if predictive_power(self._labels, values) >= _AGREEMENT:
            return True
        repeats = values.n_unique() <= len(values) / 2
        return repeats and predictive_power(values, self._labels) >= _AGREEMENT

    def _follows_from_class(self, values: pl.Series) -> bool:
        if values.dtype == pl.Float32:
            keys = values.to_numpy().view(np.uint32)  # As bits, missing cells equal each other.
        else:
            keys = values.fill_null("").cast(pl.Categorical).to_physical().to_numpy()
        if not np.array_equal(keys, keys[self._peers]):
            return False
        # A flag that marks one small family is what an honest signature looks like.
        others = len(keys) - np.unique_counts(keys).counts.max(initial=0)
        return bool(others >= max(_FEWEST_ROWS, _SMALLEST_SHARE * len(keys)))


def predictive_power(given: pl.Series, guessed: pl.Series) -> float:
    """Goodman and Kruskal's lambda: the share of wrong guesses that knowing `given` avoids.

    >>> predictive_power(pl.Series([22, 22, 80, 80]), pl.Series(["ssh", "ssh", "web", "web"]))
    1.0
    """
    pairs = pl.DataFrame({"given": given, "guessed": guessed}).group_by("given", "guessed").len()
    blind = pairs.group_by("guessed").agg(pl.sum("len"))["len"].to_numpy().max(initial=0)
    informed = pairs.group_by("given").agg(pl.max("len"))["len"].sum()
    return float((informed - blind) / max(1, len(given) - blind))
