"""The kind of a column, from its values."""

from typing import NamedTuple

import polars as pl

from qtriage.errors import DataError
from qtriage.readers.names import literal_name
from qtriage.readers.table import Kind
from qtriage.schema.cells import parse_numbers, to_calls, to_categories
from qtriage.schema.meanings import is_destination_port, is_port, is_source_port
from qtriage.schema.number_lists import holds_quantities, to_number_lists
from qtriage.schema.units import Unit, find_unit, with_unit

_BAD_SHARE = 0.05
_MANY_NUMBERS, _FEW_WORDS = 20, 3
_ZERO, _ONE = pl.Series(["0"]), pl.Series(["1"])
_ROWS_WORTH_A_SHORTCUT = 100
_LOWEST_SERVICE, _HIGHEST_PORT = 20, 65_535
_SAMPLED_VALUES, _SAMPLED_CHARACTERS = 200, 600

_OPENS_A_LIST_OF_NUMBERS = r"^[\s\[({'\x22]*[-+]?\.?[0-9][^,;|\s]*[,;|\s]"
_CALL = r"^[\w?@$#][\w?@$#.!:<>-]*$"
_WINDOWS_CALL = r"[a-z][A-Z][a-z]|[A-Z]{3}[a-z]|(?i:\.dll)[.!:]"
_PLAIN_CALL = r"^[a-z\d_][a-z\d_.]*$"
_PROSE = r"^(the|an?|of|to|in|on|at|is|was|are|and|or|for|from|with|by|not|this|that|it)$|\.$"


class Column(NamedTuple):
    """A column cast to its kind. Numbers still have their full precision, and may be in lists."""

    kind: Kind
    values: pl.Series
    bad_cells: int = 0
    unit: Unit | None = None
    is_flag: bool = False
    """Whether it is known to hold only 0 and 1, which spares it most of the checks."""

    @property
    def holds_number_lists(self) -> bool:
        return self.kind == "number" and self.values.dtype.is_nested()


def cast_column(cells: pl.Series, kind: Kind, *, lists: bool = False) -> Column:
    """Cast a column whose kind is known. With `lists`, each cell holds several numbers."""
    if (name := literal_name(cells.name)) != cells.name:
        cells = cells.alias(name)
    if kind == "sparse":  # Only the estimators make these, from a SciPy matrix.
        return Column(kind, cells)
    try:
        if kind == "number":
            return Column(kind, *(to_number_lists if lists else parse_numbers)(cells))
        return Column(kind, to_categories(cells) if kind == "category" else to_calls(cells))
    except pl.exceptions.PolarsError as error:
        raise DataError(
            f"The column {cells.name!r} holds {cells.dtype}, which cannot be read as {kind}."
        ) from error


def in_unit(cells: pl.Series, numbers: Column, unit: Unit) -> Column:
    """Read the cells that are no plain numbers as amounts of `unit`."""
    values, read = with_unit(cells, numbers.values, unit)
    return Column("number", values, numbers.bad_cells - read, unit)


def infer_column(cells: pl.Series, name: str, kind: Kind | None = None) -> Column:
    """Cast a column, and find its kind unless that is given. `name` is free of any wrapper."""
    dtype = cells.dtype
    if kind not in (None, "number"):
        return cast_column(cells, kind)
    if dtype.is_nested():
        lists = kind == "number" or holds_quantities(cells, name)
        return cast_column(cells, "number" if lists else "calls", lists=lists)
    if kind is None and isinstance(dtype, pl.Categorical | pl.Enum):
        return cast_column(cells, "category")
    column = cast_column(cells, "number")
    if isinstance(dtype, pl.Duration):
        return column._replace(unit="seconds")
    if column.bad_cells:
        column = _infer_text(cells, name, column, is_number=kind == "number")
    is_plain = kind is None and column.kind == "number" and not column.holds_number_lists
    if is_plain and _holds_ports(column.values, name):
        return cast_column(cells, "category")
    return column


def as_flags(cells: pl.Series) -> Column | None:
    """The column as numbers, if each cell is 0 or 1. Wide tables are mostly such columns."""
    if len(cells) < _ROWS_WORTH_A_SHORTCUT or cells.has_nulls():
        return None
    dtype = type(cells.dtype)
    if dtype is pl.String:
        if not {cells[0], cells[len(cells) // 2], cells[-1]} <= {"0", "1"}:
            return None
        flags = cells == _ONE  # To compare text takes a third as long as to parse it.
        if not (flags | (cells == _ZERO)).all():
            return None
    elif dtype is pl.Boolean or (
        dtype.is_integer() and cells.max() in (0, 1) and cells.min() in (0, 1)
    ):
        flags = cells
    else:
        return None
    numbers, name = flags.cast(pl.Float32, wrap_numerical=True), literal_name(cells.name)
    return Column("number", numbers if numbers.name == name else numbers.alias(name), is_flag=True)


def _holds_ports(numbers: pl.Series, name: str) -> bool:
    if is_destination_port(name):
        return are_ports(numbers)
    if not is_port(name) or is_source_port(name):
        return False
    # Under a name such as `ConnectPort`, small numbers count calls.
    return are_ports(numbers) and (numbers >= _LOWEST_SERVICE).sum() > numbers.count() / 2


def are_ports(numbers: pl.Series) -> bool:
    """Flags are none, nor are ports scaled to fractions. nfdump puts ICMP's `3.1` among them."""
    ports = numbers.filter(numbers % 1 == 0)
    if len(ports) <= numbers.count() / 2:
        return False
    return bool((ports > 1).any() and (ports <= _HIGHEST_PORT).sum() > len(ports) / 2)


def _infer_text(cells: pl.Series, name: str, numbers: Column, is_number: bool) -> Column:
    """For a column in which some cells are no plain numbers."""
    text = cells.alias("text").cast(pl.String)
    heads = text.str.head(_SAMPLED_CHARACTERS)
    spellings = heads.unique().drop_nulls().sort()
    sample = _evenly(spellings)
    if numbers.values.count():
        spellings = spellings.filter(spellings.cast(pl.Float64, strict=False).is_null())
    is_named = not numbers.values.count() and _are_numbered_names(sample)
    if not is_named and (unit := find_unit(_evenly(spellings), name)):
        numbers = in_unit(cells, numbers, unit)
    if not numbers.bad_cells or _are_stray(numbers) or _are_markers(cells, numbers.values):
        return numbers
    if sample.str.contains(_OPENS_A_LIST_OF_NUMBERS).any():
        whole = text.filter(heads.is_in(sample.implode())).unique().drop_nulls()
        if holds_quantities(whole, name, stated=is_number):
            return cast_column(cells, "number", lists=True)
    if is_number:
        return numbers
    return cast_column(cells, "calls" if _holds_calls(sample) else "category")


def _are_numbered_names(sample: pl.Series) -> bool:
    """As `3G` and `4G` are, with no other number beside them."""
    with_digits = sample.filter(sample.str.contains("[0-9]"))
    return with_digits.str.contains("^[0-9][A-Za-z]$").all()


def _evenly(spellings: pl.Series) -> pl.Series:
    """Evenly spaced among the sorted distinct values: a sample that no row order can change."""
    return spellings.gather_every(len(spellings) // _SAMPLED_VALUES + 1)


def _are_markers(cells: pl.Series, numbers: pl.Series) -> bool:
    """A few words among many different numbers, such as `#DIV/0!`, stand for no value."""
    if numbers.drop_nulls().n_unique() < _MANY_NUMBERS:
        return False
    return to_categories(cells.filter(numbers.is_null())).drop_nulls().n_unique() <= _FEW_WORDS


def _are_stray(numbers: Column) -> bool:
    sound, bad_cells = numbers.values.count(), numbers.bad_cells
    return sound > 2 * bad_cells and bad_cells <= max(2, _BAD_SHARE * (sound + bad_cells))


def _holds_calls(sample: pl.Series) -> bool:
    """Tell lists of calls from prose, and from categories that have a space in them."""
    lists = to_calls(sample)
    calls = lists.explode(empty_as_null=False)
    length = len(calls) / max(1, (lists.list.len() > 0).sum())

    def share(pattern: str) -> float:
        return float(calls.str.contains(pattern).sum()) / len(calls)

    if length < 1.5 or share(_CALL) < 0.9:
        return False
    if share(_WINDOWS_CALL) > (0.6 if length < 5 else 0.3):
        return share(_PROSE) < 0.03
    return length >= 5 and share(_PLAIN_CALL) > 0.95 and share(_PROSE) < 0.03
