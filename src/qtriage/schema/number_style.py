"""Numbers with decimal commas or grouped thousands.

Most such cells have one reading. Only `1,234` and `1.234` have two. Training settles those for each
column and the model remembers how, so that a row that it scores never depends on its neighbours.
"""

from collections.abc import Container, Iterable, Mapping
from typing import NamedTuple

import msgspec
import polars as pl

from qtriage.readers.names import is_call_column, literal_name, some_names
from qtriage.schema.parallel import map_columns

Marks = dict[str, str | None]
"""For each column with such numbers, the mark that groups its thousands. None where none does."""

MARKS = [*",. \xa0\u202f'"]
_NUMBER = (
    r"^\s*[+\-\x{{2212}}]?(\d+|[1-9]\d{{0,2}}({group}\d{{3}})+)({mark}\d+)?([eE][+-]?\d+|\s?%)?\s*$"
)
_WITH_COMMA = _NUMBER.format(group=r"[. \x{a0}\x{202f}']", mark=",")
_WITH_POINT = _NUMBER.format(group=r"[, \x{a0}\x{202f}']", mark=r"\.")
_ADDRESS = r"^\s*(\d{1,3}\.){3}\d{1,3}\s*$"
_NUMERIC_SHARE = 0.75
_STRAY_SHARE = 0.05


class NumberStyle(msgspec.Struct, frozen=True):
    """What training saw of its numbers. It holds no count and no cell."""

    whole: dict[str, bool] = {}
    """For each feature that holds numbers, whether they were counts: whole, and not just flags."""
    grouping: dict[str, str] = {}
    """The mark that grouped a feature's thousands, where one did."""
    separator: str | None = None
    """That of the training file, where a feature with fractions had groups."""

    @classmethod
    def of(
        cls,
        features: list[pl.Series],
        cells: pl.DataFrame,
        marks: Marks,
        separator: str | None,
        flags: Container[str] = (),
    ) -> "NumberStyle":
        """`cells` hold plain numbers by now. `flags` are known to hold only 0 and 1."""
        places = {literal_name(name): at for at, name in enumerate(cells.columns)}

        def holds_counts(values: pl.Series) -> bool | None:
            name = values.name
            return False if name in flags else _is_whole(values, cells.to_series(places[name]))

        found = map_columns(holds_counts, features)
        whole = {
            values.name: bool(is_whole)
            for values, is_whole in zip(features, found, strict=True)
            if is_whole is not None or (values.name in marks and not values.dtype.is_nested())
        }
        grouping = {name: mark for name, mark in marks.items() if mark and name in whole}
        return cls(whole, grouping, None if all(map(whole.get, grouping)) else separator)

    def mark(self, name: str, separator: str | None) -> str | None:
        """The mark that groups this feature's thousands, in a file with this separator."""
        is_whole = self.whole.get(name, False)
        if name in self.grouping and (is_whole or separator == self.separator):
            return self.grouping[name]
        if not is_whole:
            return None
        return "." if separator == ";" else ","


def _is_whole(feature: pl.Series, cells: pl.Series) -> bool | None:
    """None for a feature that holds other things than numbers. `1.000` shows a fraction."""
    numbers = feature.cast(pl.Float32, strict=False) if feature.dtype == pl.String else feature
    if numbers.dtype != pl.Float32 or numbers.count() < feature.count():
        return None
    is_flag = (numbers.max() or 0) in (0, 1)  # It tells nothing of how thousands are written.
    if is_flag or not (numbers == numbers.floor()).all():
        return False
    return cells.dtype != pl.String or not cells.str.ends_with(".000").any()


def plain(cells: pl.Series, grouping: str | None = None) -> pl.Series:
    """Numbers with a decimal point and no groups. Other cells stay as they are.

    >>> cells = pl.Series(["0,5", "1.234,5", "1,234", "1.234"])
    >>> plain(cells, ",").to_list(), plain(cells, ".").to_list()
    (['0.5', '1234.5', '1234', '1.234'], ['0.5', '1234.5', '1.234', '1234'])
    """
    cell = pl.first()
    with_comma, with_point = cell.str.contains(_WITH_COMMA), cell.str.contains(_WITH_POINT)
    if grouping != ".":
        has_decimal_comma = cell.str.contains(",", literal=True) & (grouping is None)
        with_comma &= (has_decimal_comma | ~with_point) & ~cell.str.contains(_ADDRESS)
    spaces = r"\s\x{a0}\x{202f}'"
    from_comma = cell.str.replace_all(f"[.{spaces}]", "").str.replace(",", ".", literal=True)
    from_point = cell.str.replace_all(f"[,{spaces}]", "")
    number = pl.when(with_comma).then(from_comma).when(with_point).then(from_point).otherwise(cell)
    return cells.to_frame().select(number).to_series()


def plain_where_sure(cells: pl.Series) -> pl.Series:
    """As `plain`, for the cells with a comma that have one reading."""
    is_sure = cells.str.contains(_WITH_COMMA) != cells.str.contains(_WITH_POINT)
    is_sure &= cells.str.contains(",", literal=True)
    return plain(cells).zip_with(is_sure.fill_null(False), cells) if is_sure.any() else cells


def with_plain_numbers(cells: pl.DataFrame, marks: Marks) -> pl.DataFrame:
    return cells.with_columns(plain(cells[name], mark) for name, mark in marks.items())


class _Counts(NamedTuple):
    """A column's cells, by the readings that they allow."""

    commas: int
    """Those that need a decimal comma, as `0,5` and `1.234.567` do."""
    points: int
    open_commas: int
    """Those like `1,234`."""
    open_points: int
    grouped: int
    """Those like `1,234.5`, `1.234.567` and `1 234`."""
    grouping_commas: int

    @classmethod
    def of(cls, cells: pl.Series) -> "_Counts":
        with_comma, with_point = cells.str.contains(_WITH_COMMA), cells.str.contains(_WITH_POINT)
        comma, point = (cells.str.contains(mark, literal=True) for mark in ",.")
        either = with_comma & with_point
        found = (
            with_comma & ~with_point,
            with_point & ~with_comma,
            either & comma,
            either & point,
            (with_comma | with_point) & cells.str.contains(r"\d[.,]\d+[.,]|\d[\s']\d"),
            with_point & ~with_comma & comma,
        )
        return cls(*(int(mask.sum()) for mask in found))

    def has_decimal_commas(self, separator: str | None) -> bool:
        """A stray one says nothing of the other cells."""
        others = self.points + self.open_commas + self.open_points
        return self.commas > max(_STRAY_SHARE * others, 0 if separator == ";" else 1)

    @property
    def has_decimal_points(self) -> bool:
        return self.points > _STRAY_SHARE * self.commas


def settle_marks(cells: pl.DataFrame, separator: str | None, skip: Iterable[str] = ()) -> Marks:
    """Go by a column's own cells, then by the other columns, and last by the file's separator."""
    skipped = set(skip)
    named = (cells.get_column(name) for name in cells.columns if name not in skipped)
    text = pl.DataFrame([column for column in named if column.dtype == pl.String])
    # Their length rules out small counts and codes in a quarter of the time.
    is_long = text.select(pl.all().str.len_bytes().max() >= len("0,5"))
    text = pl.DataFrame([column for column, long in zip(text, is_long, strict=True) if long.item()])
    pattern = r"\d,\d|\d\.\d{3}\.\d|^\d{1,3} \d{3}$" if separator == ";" else ","
    counts = _counts(text, pattern)
    if not counts:
        return {}
    counts |= _counts(text.drop(counts), r"\d[.\s']\d")
    commas_lead = any(one.has_decimal_commas(separator) for one in counts.values()) or (
        separator == ";" and not any(one.points for one in counts.values())
    )
    marks: Marks = {}
    for name, one in counts.items():
        if one.has_decimal_points and one.has_decimal_commas(separator):
            mark = None if one.commas > one.grouping_commas else ","  # Files of both styles.
        elif not one.has_decimal_points and (one.has_decimal_commas(separator) or commas_lead):
            # Outside a file with semicolons, `1.234` beside `0,5` is a fraction too.
            may_group = separator == ";" or one.grouped or not one.commas
            mark = "." if may_group and (one.open_points or one.grouped) else None
        else:
            mark = "," if one.open_commas or one.grouping_commas else None
        if mark or one.commas or one.open_commas or one.grouped:
            marks[name] = mark
    return marks


def _counts(text: pl.DataFrame, pattern: str) -> dict[str, _Counts]:
    """Of the numeric columns in which some cell has this pattern."""
    found = text.select(pl.all().str.contains(pattern).any())
    return {
        one.name: _Counts.of(text[one.name])
        for one in found
        if one.item() and not is_call_column(one.name) and _is_numeric(text[one.name])
    }


def _is_numeric(cells: pl.Series) -> bool:
    """Whether the cells that hold a digit are numbers, but for a few."""
    digits = cells.filter(cells.str.contains("[0-9]"))
    numbers = digits.str.contains(f"{_WITH_COMMA}|{_WITH_POINT}").sum()
    is_numeric = numbers > 0 and numbers >= _NUMERIC_SHARE * digits.len()
    return is_numeric and not digits.str.contains(_ADDRESS).all()


def describe_marks(marks: Mapping[str, str | None]) -> list[str]:
    readings = {",": "1,234 as 1234", ".": "1.234 as 1234, and 0,5 as 0.5", None: "0,5 as 0.5"}
    return [
        f"Read numbers such as {reading} in {some_names(names)}."
        for mark, reading in readings.items()
        if (names := [name for name in marks if marks[name] == mark])
    ]
