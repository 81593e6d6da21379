"""Decoded JSON objects to columns of text. Nested objects become dotted column names."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from qtriage.readers import limits
from qtriage.readers.names import header_names, name_key

Record = dict[str, Any]
"""Values by their dotted keys."""


def parse_line(place: str, line: bytes) -> tuple[Record, str | None]:
    """The record, or why there is none. It may hold what Python writes: NaN and Infinity."""
    try:
        record = json.loads(line)
        if not isinstance(record, dict):
            return {}, f"{place}: is not a JSON object"
        return dict(dotted(record)), None
    except json.JSONDecodeError as error:
        return {}, f"{place}: is not valid JSON ({error.msg} at character {error.pos + 1})"
    except ValueError:
        return {}, f"{place}: holds a number that is too long to read"
    except RecursionError:
        return {}, str(limits.too_deep(place))


def dotted(
    record: Mapping[Any, Any], prefix: str = "", depth: int = 1
) -> Iterator[tuple[str, Any]]:
    if depth > limits.JSON_DEPTH:
        raise RecursionError
    for key, value in record.items():
        if isinstance(value, dict):
            yield from dotted(value, f"{prefix}{as_text(key)}.", depth + 1)
        else:
            yield f"{prefix}{as_text(key)}", value


def keys_of(records: Iterable[Record]) -> list[str]:
    return list({key: None for record in records for key in record})


def columns_of(records: Sequence[Record], keys: Iterable[str]) -> list[pl.Series]:
    return [_column(key, [record.get(key) for record in records]) for key in keys]


def _column(name: str, values: list[Any]) -> pl.Series:
    if {type(value) for value in values} - {type(None)} == {list}:
        items = (item for value in values if value for item in value)
        if not any(isinstance(item, list | dict) for item in items):
            lists = [value and [as_text(item) for item in value] for value in values]
            return pl.Series(name, lists, dtype=pl.List(pl.String))
    return pl.Series(name, [as_text(value) for value in values], dtype=pl.String)


def as_text(value: Any) -> str | None:
    """As Polars spells a JSON value that it reads as text."""
    if value is None:
        return None
    if not isinstance(value, str):
        value = json.dumps(value, ensure_ascii=False, default=str).removesuffix(".0")
    # JSON can spell half a surrogate pair, which UTF-8 cannot hold.
    return str(value.encode(errors="backslashreplace").decode())


def lists_as_text(column: pl.Series) -> pl.Series:
    if not column.dtype.is_nested():
        return column
    return pl.Series(column.name, map(as_text, column.to_list()), pl.String)


def leaves(column: pl.Series) -> Iterator[pl.Series]:
    """The column or, if it holds objects, one for each of their keys."""
    if isinstance(column.dtype, pl.Struct):
        for field in column.struct.unnest():
            yield from leaves(field.alias(f"{column.name}.{field.name}"))
    else:
        yield column


def frame_of(columns: list[pl.Series], height: int, features: Iterable[str] = ()) -> pl.DataFrame:
    """One column for each key, however the records spell it.

    Spellings stay apart where a model's `features` tell them apart or, if it has none of them,
    where one record uses two.
    """
    wanted = set(features)
    spellings: dict[str, list[pl.Series]] = defaultdict(list)
    for column in columns:
        spellings[name_key(column.name)].append(column)
    if len(spellings) < len(columns):
        counts, columns = Counter(map(name_key, wanted)), []
        for key, alike in spellings.items():
            if len(alike) > 1 and (counts[key] == 1 or not (counts[key] or _overlap(alike))):
                ranked = sorted(alike, key=lambda one: (one.name not in wanted, one.name))
                columns.append(_coalesced(ranked).alias(alike[0].name))
            else:
                columns.extend(alike)
    names = header_names(column.name for column in columns)
    return pl.DataFrame(list(map(pl.Series.alias, columns, names)) or None, height=height)


def _overlap(columns: list[pl.Series]) -> bool:
    return sum(column.count() for column in columns) > _coalesced(columns).count()


def _coalesced(columns: list[pl.Series]) -> pl.Series:
    if len({column.dtype for column in columns}) > 1:
        columns = list(map(lists_as_text, columns))
    return pl.select(pl.coalesce(columns)).to_series()
