"""JSON Lines, and a JSON array of records. Nested objects become dotted column names."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import msgspec
import polars as pl

from qtriage.errors import DataError
from qtriage.readers import limits
from qtriage.readers.header import SAMPLE_LINES
from qtriage.readers.names import header_names
from qtriage.readers.options import ReadOptions
from qtriage.readers.protocol import Format
from qtriage.readers.rows import count_byte, with_problems
from qtriage.readers.source import Source
from qtriage.readers.table import PROBLEM, Table

Schema = Mapping[str, pl.DataType]
_ARRAY = re.compile(rb"\s*\[\s*[{\]]")
_OBJECT = msgspec.json.Decoder(dict[str, msgspec.Raw])


def first_keys(source: Source) -> list[set[str]]:
    """The keys of each of the first lines that is a whole JSON object, or of an array's start."""
    if source.first_keys is None:
        source.first_keys = _first_keys(source.head())
    return source.first_keys


def _first_keys(head: bytes) -> list[set[str]]:
    if _ARRAY.match(head):
        return [{key.decode() for key in re.findall(rb'"([\w.]+)"\s*:', head[:65536])}]
    keys = []
    for line in head.split(b"\n", SAMPLE_LINES)[:SAMPLE_LINES]:
        if line.startswith(b"{"):
            with suppress(msgspec.DecodeError, RecursionError):
                keys.append(set(_OBJECT.decode(strict_json(line))))
    return keys


def strict_json(document: bytes) -> bytes:
    """Python's JSON can hold NaN and halves of surrogate pairs, which a strict decoder refuses."""
    document = re.sub(rb"\\u[dD][89a-fA-F][0-9a-fA-F]{2}", rb"\\ufffd", document)
    if b"NaN" not in document and b"Infinity" not in document:
        return document
    return re.sub(rb"(?<=[:\[,\s])(NaN|-?Infinity)(?=\s*[,\]}])", b"null", document)


def read(source: Source, options: ReadOptions) -> Iterator[Table]:
    for frame in frames(source):
        yield Table(frame, "jsonl", header=False)


def frames(source: Source, schema: Schema | None = None) -> Iterator[pl.DataFrame]:
    """Text cells of the fields in `schema`, or of all fields."""
    line, seen = 0, pl.DataFrame()
    for block in _array_as_lines(source) if _ARRAY.match(source.head()) else source.blocks():
        try:
            frame, lines = _parse(source.name, block, schema), count_byte(block, "\n")
        except pl.exceptions.PolarsError:
            frame, lines = _parse_line_by_line(source.name, block, schema, line)
        line += lines
        # JSON omits what is unset, so a field of earlier lines is missing here, not absent.
        frame = pl.concat([frame, seen.drop(frame.columns, strict=False)], how="diagonal")
        seen = frame.clear().drop(PROBLEM, strict=False)
        yield frame


def _array_as_lines(source: Source) -> list[bytes]:
    try:
        records = msgspec.json.decode(source.document(), type=list[msgspec.Raw])
    except msgspec.DecodeError as error:
        raise DataError(f"{source.name}: {error}") from error
    except RecursionError:
        raise limits.too_deep(source.name) from None
    # Outside its strings a line feed is only space, and inside them JSON allows none.
    return [b"\0".join(records).replace(b"\n", b" ").replace(b"\0", b"\n")]


def _parse(name: str, block: bytes, schema: Schema | None) -> pl.DataFrame:
    if not block or block.isspace():
        return _flat(pl.DataFrame(schema=schema))
    if not block.startswith(b"{"):
        block = b"\n" + block  # Polars takes some first letters for a mark of compression.
    if schema is not None:
        return _flat(pl.read_ndjson(block, schema=schema))
    inferred = pl.scan_ndjson(block, infer_schema_length=None).collect_schema()
    schema = {key: _as_text(name, dtype, 1) for key, dtype in inferred.items()}
    frame = _flat(pl.read_ndjson(block, schema=schema), block)
    limits.check_columns(name, frame.width)
    return frame


def _as_text(name: str, dtype: Any, depth: int) -> pl.DataType:
    if depth > limits.JSON_DEPTH:
        raise limits.too_deep(name)
    if isinstance(dtype, pl.Struct) and dtype.fields:
        return pl.Struct({f.name: _as_text(name, f.dtype, depth + 1) for f in dtype.fields})
    if isinstance(dtype, pl.List) and not dtype.inner.is_nested():
        return pl.List(pl.String)
    return pl.String()


def _flat(frame: pl.DataFrame, block: bytes | None = None) -> pl.DataFrame:
    """With the `block` that was read, the columns stand in the order in which it first has them.

    Polars lists the keys of a large object in an order that changes from run to run.
    """
    leaves = [leaf for column in frame for leaf in _leaves(column.name, column)]
    if block is not None:
        lines = list(filter(bytes.strip, block.split(b"\n")))
        rows = sorted({leaf.is_not_null().arg_max() or 0 for _, leaf in leaves if leaf.has_nulls()})
        keys = dict.fromkeys(key for row in (0, *rows) for key in _record("", lines[row])[0])
        places = {key: place for place, key in enumerate(keys)}
        leaves.sort(key=lambda leaf: (places.get(leaf[0], len(places)), leaf[0]))
    names = header_names(name for name, _ in leaves)
    return pl.DataFrame([leaf.alias(name) for name, (_, leaf) in zip(names, leaves, strict=True)])


def _leaves(name: str, column: pl.Series) -> Iterator[tuple[str, pl.Series]]:
    if isinstance(column.dtype, pl.Struct):
        for field in column.struct.unnest():
            yield from _leaves(f"{name}.{field.name}", field)
    else:
        yield name, column


def _parse_line_by_line(
    name: str, block: bytes, schema: Schema | None, lines_before: int
) -> tuple[pl.DataFrame, int]:
    """Name the bad lines, and accept what Python writes: NaN, Infinity, fields of mixed shape."""
    records, problems = [], []
    for number, line in enumerate(block.split(b"\n"), lines_before + 1):
        if line.strip():
            record, problem = _record(f"{name}, line {number}", line)
            records.append(record)
            problems.append(problem)
    keys = _flat(pl.DataFrame(schema=schema)).columns if schema else None
    keys = keys or list({key: None for record in records for key in record})
    limits.check_columns(name, len(keys))
    columns = [_column([record.get(key) for record in records]) for key in keys]
    frame = pl.DataFrame(dict(zip(header_names(keys), columns, strict=True)))
    frame = with_problems(frame, problems) if keys else pl.DataFrame({PROBLEM: problems})
    return frame, count_byte(block, "\n")


def _record(place: str, line: bytes) -> tuple[dict[str, Any], str | None]:
    try:
        record = json.loads(line, parse_int=str, parse_float=str, parse_constant=str)
        if not isinstance(record, dict):
            return {}, f"{place}: is not a JSON object"
        return dict(_dotted(record, "", 1)), None
    except json.JSONDecodeError as error:
        return {}, f"{place}: is not valid JSON ({error.msg} at character {error.pos + 1})"
    except RecursionError:
        return {}, str(limits.too_deep(place))


def _dotted(record: dict[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    if depth > limits.JSON_DEPTH:
        raise RecursionError
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _dotted(value, f"{prefix}{_text(key)}.", depth + 1)
        else:
            yield f"{prefix}{_text(key)}", value


def _column(values: list[Any]) -> pl.Series:
    if {type(value) for value in values} - {type(None)} == {list}:
        lists = [value and [_text(item) for item in value] for value in values]
        return pl.Series(lists, dtype=pl.List(pl.String))
    return pl.Series([_text(value) for value in values], dtype=pl.String)


def _text(value: Any) -> str | None:
    if value is None:
        return None
    # JSON can spell half a surrogate pair, which UTF-8 cannot hold.
    text = value if isinstance(value, str) else json.dumps(value)
    return text.encode(errors="backslashreplace").decode()


FORMAT = Format("jsonl", lambda source, options: bool(first_keys(source)), read)
