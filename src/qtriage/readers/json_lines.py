"""JSON Lines, and a JSON array of records."""

import io
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Any

import msgspec
import numpy as np
import polars as pl

from qtriage.errors import DataError
from qtriage.readers import limits
from qtriage.readers.header import SAMPLE_LINES
from qtriage.readers.json_records import columns_of, dotted, frame_of, keys_of, leaves, parse_line
from qtriage.readers.names import name_key
from qtriage.readers.options import ReadOptions
from qtriage.readers.protocol import Format
from qtriage.readers.rows import count_byte, with_problems
from qtriage.readers.source import Source
from qtriage.readers.table import PROBLEM, Table

Schema = Mapping[str, pl.DataType]
Shape = dict[str, "Shape | str"]
"""What each key holds: an object, a "list", a list of "records", a "value", or always "null"."""
PIECE_LINES = 500
BATCH_CELLS = 1_000_000
"""What a batch may have besides one cell for each of its bytes."""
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
    for frame in frames(source, features=options.features):
        yield Table(frame, "jsonl", header=False)


def frames(
    source: Source, schema: Schema | None = None, features: Collection[str] = ()
) -> Iterator[pl.DataFrame]:
    """Text cells of the fields in `schema`, or of all fields.

    With a model's `features`, each batch is scored and let go, so ever new keys cost nothing.
    """
    parser = _Parser(source.name, features)
    seen, rows, filled = pl.DataFrame(), 0, 0
    for block in _array_as_lines(source) if _ARRAY.match(source.head()) else source.blocks():
        for frame in parser.frames(block) if schema is None else parser.fields(block, schema):
            # JSON omits what is unset, so a field of earlier lines is missing here, not absent.
            keys = {name_key(name) for name in frame.columns} if seen.width else set()
            absent = [name for name in seen.columns if name_key(name) not in keys]
            if not features:
                rows += frame.height
                filled += sum(column.count() for column in frame)
                limits.check_filled(source.name, rows, frame.width + len(absent), filled)
            if absent:
                frame = pl.concat([frame, seen[absent]], how="diagonal")
            if not (features and seen.width):
                seen = frame.clear().drop(PROBLEM, strict=False)
            yield frame


def _array_as_lines(source: Source) -> list[bytes]:
    try:
        records = _array(source.document())
    except msgspec.DecodeError as error:
        raise DataError(f"{source.name}: {error}") from error
    except RecursionError:
        raise limits.too_deep(source.name) from None
    # Outside its strings a line feed is only space, and inside them JSON allows none.
    return [b"\0".join(records).replace(b"\n", b" ").replace(b"\0", b"\n")]


def _array(document: bytes) -> list[msgspec.Raw]:
    try:
        return msgspec.json.decode(document, type=list[msgspec.Raw])
    except msgspec.DecodeError:
        return msgspec.json.decode(strict_json(document), type=list[msgspec.Raw])


@dataclass
class _Parser:
    """Polars reads lines that agree on each key's shape, and Python the others."""

    name: str
    features: Collection[str]
    line: int = 0
    """The number of lines before the next block."""

    def fields(self, block: bytes, schema: Schema) -> Iterator[pl.DataFrame]:
        try:
            frame = self._by_polars(block, schema)
        except pl.exceptions.PolarsError:
            keys = [leaf.name for column in pl.DataFrame(schema=schema) for leaf in leaves(column)]
            yield from self._by_python(block, keys)
        else:
            yield frame

    def frames(self, block: bytes) -> Iterator[pl.DataFrame]:
        for lines, shape in _runs(block):
            frame = None
            if shape is not None:
                with suppress(pl.exceptions.PolarsError):
                    frame = self._by_polars(lines, _as_schema(shape), shape)
            yield from self._by_python(lines) if frame is None else [frame]

    def _by_polars(self, block: bytes, schema: Schema, shape: Shape | None = None) -> pl.DataFrame:
        frame = pl.DataFrame(schema=schema)
        if block and not block.isspace():
            frame = pl.read_ndjson(_for_polars(block), schema=schema)
        columns = [leaf for column in frame for leaf in leaves(column)]
        if shape is not None:
            _check_unmixed(columns, shape, block)
            columns = _in_written_order(columns, block)
        self.line += count_byte(block, "\n")
        return frame_of(columns, frame.height, self.features)

    def _by_python(self, block: bytes, keys: list[str] | None = None) -> Iterator[pl.DataFrame]:
        parsed = [
            parse_line(f"{self.name}, line {number}", line)
            for number, line in enumerate(block.split(b"\n"), self.line + 1)
            if line.strip()
        ]
        self.line += count_byte(block, "\n")
        width = len(keys or keys_of(record for record, _ in parsed))
        step = max(1, (BATCH_CELLS + len(block)) // max(1, width))
        for start in range(0, max(1, len(parsed)), step):
            records = [record for record, _ in parsed[start : start + step]]
            names = keys or keys_of(records)
            limits.check_columns(self.name, len(names))
            frame = frame_of(columns_of(records, names), len(records), self.features)
            yield with_problems(frame, [problem for _, problem in parsed[start : start + step]])


def _for_polars(block: bytes) -> bytes:
    """It takes some first letters for a mark of compression."""
    return block if block.startswith(b"{") else b"\n" + block


def _runs(block: bytes) -> Iterator[tuple[bytes, Shape | None]]:
    """The block in runs of lines that make a small table, each with its shape if it has one.

    Polars takes time by the square of the keys to find them, so it gets a few lines at a time.
    """
    ends = np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n"))[PIECE_LINES::PIECE_LINES] + 1
    cuts = [0, *ends[ends < len(block)].tolist(), len(block)]
    run: Shape = {}
    run_start, lines = 0, 0
    for start, end in pairwise(cuts):
        piece_lines = count_byte(block[start:end], "\n") + 1
        shape = _shape_of(block[start:end], piece_lines)
        joined = None if shape is None else _joined(run, shape)
        if joined and _is_small(joined, lines + piece_lines, end - run_start):
            run, lines = joined, lines + piece_lines
            continue
        if run_start < start:
            yield block[run_start:start], run
        if shape:
            run, run_start, lines = shape, start, piece_lines
        else:
            yield block[start:end], None
            run, run_start, lines = {}, end, 0
    if run:
        yield block[run_start:], run


def _shape_of(piece: bytes, lines: int) -> Shape | None:
    try:
        schema = pl.scan_ndjson(_for_polars(piece), infer_schema_length=None).collect_schema()
        shape = _as_shape(schema, 1)
    except (pl.exceptions.PolarsError, RecursionError):
        return None
    return shape if _is_small(shape, lines, len(piece)) else None


def _as_shape(schema: Mapping[str, Any], depth: int) -> Shape:
    if depth > limits.JSON_DEPTH:
        raise RecursionError
    shape: Shape = {}
    for key, dtype in schema.items():
        if isinstance(dtype, pl.Struct):
            if inner := _as_shape(dtype.to_schema(), depth + 1):
                shape[key] = inner
        elif isinstance(dtype, pl.List):
            shape[key] = "records" if dtype.inner.is_nested() else "list"
        else:
            shape[key] = "null" if dtype == pl.Null else "value"
    return shape


def _joined(first: Shape, second: Shape) -> Shape | None:
    """None where they disagree."""
    if first == second:
        return first
    joined = dict(first)
    for key, new in second.items():
        old = joined.get(key, "null")
        if isinstance(old, dict) and isinstance(new, dict):
            if (inner := _joined(old, new)) is None:
                return None
            joined[key] = inner
        elif old == "null":
            joined[key] = new
        elif new not in ("null", old):
            return None
    return joined


def _is_small(shape: Shape, lines: int, size: int) -> bool:
    width = sum(1 for _ in dotted(shape))
    return width <= limits.COLUMNS and width * lines <= BATCH_CELLS + size


def _as_schema(shape: Shape) -> dict[str, pl.DataType]:
    def dtype(inner: Shape | str) -> pl.DataType:
        if isinstance(inner, dict):
            return pl.Struct(_as_schema(inner))
        return pl.List(pl.String) if inner == "list" else pl.String()

    return {key: dtype(inner) for key, inner in shape.items()}


def _check_unmixed(columns: list[pl.Series], shape: Shape, block: bytes) -> None:
    """Polars makes text of one line's object if another line has text under that key."""
    for column, (name, kind) in zip(columns, dotted(shape), strict=True):
        if kind == "value" and column.str.starts_with("{").any():
            key = re.escape(name.rpartition(".")[2].encode())
            if re.search(key + rb'"\s*:\s*\{', block):
                raise pl.exceptions.SchemaError(name)


def _in_written_order(columns: list[pl.Series], block: bytes) -> list[pl.Series]:
    """Polars lists the keys of a large object in an order that changes from run to run."""
    rows = {0, *(column.is_not_null().arg_max() or 0 for column in columns if column.has_nulls())}
    lines = list(islice(filter(bytes.strip, io.BytesIO(block)), max(rows) + 1))
    keys = keys_of(parse_line("", lines[row])[0] for row in sorted(rows))
    places = {key: place for place, key in enumerate(keys)}
    return sorted(columns, key=lambda column: (places.get(column.name, len(places)), column.name))


FORMAT = Format("jsonl", lambda source, options: bool(first_keys(source)), read)
