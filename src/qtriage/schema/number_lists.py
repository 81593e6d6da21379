"""Lists of quantities, such as a histogram. Each place in the list becomes a column of numbers."""

import numpy as np
import polars as pl
from msgspec import Struct

from qtriage.schema.cells import parse_numbers, to_calls
from qtriage.schema.frames import as_lists
from qtriage.schema.meanings import lists_quantities, lists_tokens

MOST_PLACES, RAGGED_PLACES = 4096, 16
_SUMMARIES = ("length", "min", "mean", "max")
_ITEMS_JUDGED = 8
_MOST = 0.9
_MOST_CALL_IDS, _MANY = 1024, 10
"""Sandboxes hook, and kernels have, a few hundred calls."""
_BRACKETED = r"^\s*[\[({]"
_ONE_NUMBER = r"^\s*[-+]?(\d{1,3}(([, ]\d{3})+|(,\d\d)+,\d{3})([.,]\d+)?|[\d.]+,\d+)\s*$"
"""With marks between its thousands, or a decimal comma."""


class ListShape(Struct, frozen=True):
    places: int
    summarised: bool
    """Whether the lists vary in length or go on past their places."""

    def features(self, column: str) -> list[str]:
        """
        >>> ListShape(2, summarised=False).features("histogram")
        ['histogram[0]', 'histogram[1]']
        """
        parts = [*range(self.places), *(_SUMMARIES if self.summarised else ())]
        return [f"{column}[{part}]" for part in parts]


def holds_quantities(cells: pl.Series, name: str, stated: bool = False) -> bool:
    """Tell lists of quantities from lists of call ids, which are whole numbers too.

    `cells` are lists, or a sample of the distinct texts. `stated` says that they are no calls.
    """
    lists = _as_lists(cells)
    items = lists.list.head(_ITEMS_JUDGED).explode(empty_as_null=False)
    if not (items.dtype.is_numeric() or items.dtype in (pl.String, pl.Boolean)):
        return False
    numbers, bad_items = parse_numbers(items)
    if not numbers.count() or bad_items > (1 - _MOST) * len(items):
        return False
    lengths = _filled_lengths(lists)
    if not cells.dtype.is_nested() and not _are_written_as_lists(cells, lengths):
        return False
    numbers = numbers.cast(pl.Float64)
    # Call ids are padded with -1, and pandas can write them as 112.0.
    if stated or lists_quantities(name) or ((numbers % 1 != 0) | (numbers < -1)).any():
        return True
    if lists_tokens(name):
        return False
    are_large = (numbers.unique() > _MOST_CALL_IDS).sum() >= _MANY
    return bool(are_large or (_usual_length(lengths) or 0) > 1)


def _are_written_as_lists(text: pl.Series, lengths: np.ndarray) -> bool:
    if text.str.contains(_BRACKETED).sum() > len(text) / 2:
        return True
    several = int(np.count_nonzero(lengths > 1)) - int(text.str.contains(_ONE_NUMBER).sum())
    return bool(several > len(lengths) / 2)


def to_number_lists(cells: pl.Series) -> tuple[pl.Series, int]:
    """Lists of numbers, and the count of cells that held other text."""
    lists = _as_lists(cells)
    lengths = lists.list.len().fill_null(0).to_numpy()
    numbers, bad_items = parse_numbers(lists.explode(empty_as_null=False, keep_nulls=False))
    parsed = as_lists(numbers.cast(pl.Float64), lengths).alias(cells.name)
    if not bad_items:
        return parsed, 0
    with_gaps = parsed.list.drop_nulls().list.len() < parsed.list.len()
    return parsed, min(bad_items, int(with_gaps.sum()))


def find_shape(lists: pl.Series) -> ListShape:
    lengths = _filled_lengths(lists)
    usual, longest = _usual_length(lengths), int(lengths.max(initial=1))
    # Every row gets a cell for each place, so a few long lists must not set their number.
    is_common = len(lengths) >= (1 - _MOST) * len(lists)
    places = min(usual, MOST_PLACES) if usual and is_common else min(longest, RAGGED_PLACES)
    return ListShape(places, summarised=bool(np.any(lengths != places)))


def spread(lists: pl.Series, shape: ListShape) -> tuple[list[pl.Series], int]:
    """The features, and the count of lists that are missing because they have another length."""
    lengths, misfits = lists.list.len().to_numpy().astype(np.intp), 0
    items = lists.explode(empty_as_null=False).cast(pl.Float32).to_numpy()
    starts = lengths.cumsum() - lengths
    if not shape.summarised:
        misfits = int(np.count_nonzero((lengths != shape.places) & (lengths > 0)))
        lengths = np.where(lengths == shape.places, lengths, 0)
    items = np.append(items, np.float32("nan"))
    columns = [
        pl.Series(items[np.where(place < lengths, starts + place, -1)])
        for place in range(shape.places)
    ]
    if shape.summarised:
        filled = lists.list.len().replace(0, None)  # An empty list is a missing one.
        columns += [filled, lists.list.min(), lists.list.mean(), lists.list.max()]
    named = zip(shape.features(lists.name), columns, strict=True)
    features = [column.cast(pl.Float32).fill_nan(None).alias(name) for name, column in named]
    return features, misfits


def _as_lists(cells: pl.Series) -> pl.Series:
    if isinstance(cells.dtype, pl.Array):
        return cells.arr.to_list()
    if isinstance(cells.dtype, pl.List):
        return cells
    return to_calls(cells.cast(pl.String).str.strip_chars("(){} "))


def _filled_lengths(lists: pl.Series) -> np.ndarray:
    lengths = lists.list.len().fill_null(0).to_numpy()
    return lengths[lengths > 0]


def _usual_length(lengths: np.ndarray) -> int | None:
    counts = np.bincount(lengths, minlength=1)
    return int(counts.argmax()) if counts.max() >= _MOST * max(len(lengths), 1) else None
