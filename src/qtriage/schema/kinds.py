"""The kind of a column, from its values."""

import re
from typing import NamedTuple

import polars as pl

from qtriage.errors import DataError
from qtriage.readers.names import literal_name, name_words
from qtriage.readers.table import Kind
from qtriage.schema.cells import parse_numbers, to_calls, to_categories

_DESTINATION_PORT = re.compile(
    r"\b(d|ds|dst|dest|destination|resp|responder|server) ?(port|pt)( number)?$|^id resp p$|^port$"
)
_BAD_SHARE = 0.05
_MANY_NUMBERS, _FEW_WORDS = 20, 3
_SAMPLED_VALUES, _SAMPLED_CHARACTERS = 200, 600

_CALL = r"^[\w?@$#][\w?@$#.!:<>-]*$"
_WINDOWS_CALL = r"[a-z][A-Z][a-z]|[A-Z]{3}[a-z]|(?i:\.dll)[.!:]"
_PLAIN_CALL = r"^[a-z\d_][a-z\d_.]*$"
_PROSE = r"^(the|an?|of|to|in|on|at|is|was|are|and|or|for|from|with|by|not|this|that|it)$|\.$"


class Column(NamedTuple):
    """A column cast to its kind. Numbers still have their full precision."""

    kind: Kind
    values: pl.Series
    bad_cells: int = 0


def is_destination_port(name: str) -> bool:
    return _DESTINATION_PORT.search(name_words(name)) is not None


def cast_column(cells: pl.Series, kind: Kind) -> Column:
    """Cast a column whose kind is known."""
    if (name := literal_name(cells.name)) != cells.name:
        cells = cells.alias(name)
    if kind == "sparse":  # Only the estimators make these, from a SciPy matrix.
        return Column(kind, cells)
    try:
        if kind == "number":
            return Column(kind, *parse_numbers(cells))
        return Column(kind, to_categories(cells) if kind == "category" else to_calls(cells))
    except pl.exceptions.PolarsError as error:
        raise DataError(
            f"The column {cells.name!r} holds {cells.dtype}, which cannot be read as {kind}."
        ) from error


def infer_column(cells: pl.Series) -> Column:
    """Find a column's kind, and cast it."""
    dtype = cells.dtype
    if dtype.is_nested():
        return cast_column(cells, "calls")
    if isinstance(dtype, pl.Categorical | pl.Enum):
        return cast_column(cells, "category")
    numbers = cast_column(cells, "number")
    if numbers.bad_cells and not (_are_stray(numbers) or _are_markers(cells, numbers.values)):
        return cast_column(cells, "calls" if _holds_calls(cells) else "category")
    if is_destination_port(cells.name) and _are_ports(numbers.values):
        return cast_column(cells, "category")
    return numbers


def _are_markers(cells: pl.Series, numbers: pl.Series) -> bool:
    """A few words among many different numbers, such as `#DIV/0!`, stand for no value."""
    if numbers.drop_nulls().n_unique() < _MANY_NUMBERS:
        return False
    return to_categories(cells.filter(numbers.is_null())).drop_nulls().n_unique() <= _FEW_WORDS


def _are_stray(numbers: Column) -> bool:
    sound, bad_cells = numbers.values.count(), numbers.bad_cells
    return sound > 2 * bad_cells and bad_cells <= max(2, _BAD_SHARE * (sound + bad_cells))


def _are_ports(numbers: pl.Series) -> bool:
    """Ports that were scaled to fractions are quantities."""
    return bool((numbers % 1 == 0).all())


def _holds_calls(cells: pl.Series) -> bool:
    """Tell lists of calls from prose, and from categories that have a space in them."""
    text = cells.alias("text").cast(pl.String)
    # Evenly spaced among the sorted distinct values: a sample that no row order can change.
    values = text.str.head(_SAMPLED_CHARACTERS).unique().drop_nulls().sort()
    lists = to_calls(values.gather_every(len(values) // _SAMPLED_VALUES + 1))
    calls = lists.explode(empty_as_null=False)
    length = len(calls) / max(1, (lists.list.len() > 0).sum())

    def share(pattern: str) -> float:
        return float(calls.str.contains(pattern).sum()) / len(calls)

    if length < 1.5 or share(_CALL) < 0.9:
        return False
    if share(_WINDOWS_CALL) > (0.6 if length < 5 else 0.3):
        return share(_PROSE) < 0.03
    return length >= 5 and share(_PLAIN_CALL) > 0.95 and share(_PROSE) < 0.03
