"""The way in: paths to batches of rows, or to one table."""

import io
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import polars as pl

from qtriage.errors import DataError, SettingsError
from qtriage.readers import limits, log_folders, samples, zeek
from qtriage.readers.calls import split_calls
from qtriage.readers.formats import format_named, recognise
from qtriage.readers.names import find_column, name_key, some_names
from qtriage.readers.options import ReadOptions
from qtriage.readers.protocol import Format
from qtriage.readers.roles import with_roles
from qtriage.readers.side import with_side_files
from qtriage.readers.source import Source
from qtriage.readers.table import FILE, PROBLEM, Table
from qtriage.readers.walk import Paths, as_paths, walk

FILES_TO_PROBE = 20


def read_batches(paths: Paths, options: ReadOptions | None = None) -> Iterator[Table]:
    """Yield the rows of files, folders, archives or `-` in order, a bounded batch at a time.

    From a pipe, a batch holds the whole lines that have arrived. Batches can differ in their
    columns. One without rows carries notes, or stands for an input that has no rows.
    """
    options = options or ReadOptions()
    files = as_paths(paths)
    if not files:
        raise SettingsError("no data was given")
    if options.format is not None:
        format_named(options.format)
    alone = len(files) == 1 and not files[0].is_dir()
    return with_side_files(_agreeing(_tables(files, options)), options, alone)


def read_table(paths: Paths, options: ReadOptions | None = None) -> Table:
    """Read everything into one table. Several files are matched by column name."""
    return concatenate(read_batches(paths, options))


def read_array(name: str, array: bytes, format: str, options: ReadOptions) -> Table:
    """A JSON array of records that is already in memory, read as that file would be."""
    with closing(Source(name, lambda: io.BytesIO(array), name)) as source:
        return concatenate(_agreeing(_tables_of_files([source], replace(options, format=format))))


def concatenate(batches: Iterable[Table]) -> Table:
    tables = list(batches)
    filled = [table for table in tables if table.cells.height] or tables[:1]
    return replace(
        filled[0],
        cells=_stacked([table.cells for table in filled]),
        target=next((table.target for table in filled if table.target), None),
        label_columns=tuple(
            dict.fromkeys(name for table in filled for name in table.label_columns)
        ),
        carried=tuple(dict.fromkeys(name for table in filled for name in table.carried)),
        excluded={name: why for table in filled for name, why in table.excluded.items()},
        kinds={name: kind for table in filled for name, kind in table.kinds.items()},
        notes=tuple(dict.fromkeys(note for table in tables for note in table.notes)),
    )


def _stacked(frames: list[pl.DataFrame]) -> pl.DataFrame:
    with suppress(pl.exceptions.PolarsError):
        return pl.concat(frames, how="vertical")
    keys = {name for frame in frames for name in frame.columns}
    filled = sum(frame.height * frame.width for frame in frames)
    limits.check_filled("the data", sum(map(len, frames)), len(keys), filled)
    # A call list is text in one file and a list in another.
    lists = {name for frame in frames for name in frame.select(pl.selectors.list()).columns}
    frames = [
        frame.with_columns(
            split_calls(frame[name]) for name in lists if frame.schema.get(name) == pl.String
        )
        for frame in frames
    ]
    try:
        return pl.concat(frames, how="diagonal_relaxed")
    except pl.exceptions.PolarsError as error:
        raise DataError(f"the files' columns cannot be joined: {error}") from error


def _tables(files: list[Path], options: ReadOptions) -> Iterator[Table]:
    sides = {path.resolve() for path in options.side_files}
    skipped: list[str] = []
    with closing(walk(files, sides, skipped)) as sources, ExitStack() as stack:
        first, folder = next(sources), None
        if first.live or (len(files) == 1 and not first.in_folder):
            format = recognise(first, options)
            sample_format = format if format.is_sample(first) else None
        else:
            on_disk = [file for file in files if file.is_file() or file.is_dir()]
            with closing(walk(on_disk, sides, [])) as again:
                sample_format = _sample_format(islice(again, FILES_TO_PROBE), options)
            with closing(walk(on_disk, sides, [])) as again:
                folder = None if sample_format else log_folders.survey(again, options, stack)
        if sample_format:
            tables = samples.read(chain([first], sources), sample_format, options)
            tables = with_roles(tables, options)
        elif folder:
            logs = folder.connection_logs(chain([first], sources))
            tables = folder.completed(_tables_of_files(logs, options))
        else:
            tables = _tables_of_files(chain([first], sources), options)
        for table in tables:
            yield table
    if skipped:
        yield table.closing(f"Not data, and so not read: {', '.join(skipped)}.")


def _sample_format(sources: Iterable[Source], options: ReadOptions) -> Format | None:
    """The format of most of the first files, if each of those is one sample."""
    votes: Counter[Format | None] = Counter()
    for source in sources:
        with suppress(DataError):
            format = recognise(source, options)
            if format is zeek.FORMAT:
                return None  # Zeek leaves the files that it extracts beside its logs.
            votes[format if format.is_sample(source) else None] += 1
    # In a tie, samples win: a folder of them often holds a table too.
    return max(votes, key=lambda format: (votes[format], format is not None), default=None)


def _tables_of_files(sources: Iterable[Source], options: ReadOptions) -> Iterator[Table]:
    first: tuple[str, set[str]] | None = None
    for source in sources:
        format = recognise(source, options)
        columns: set[str] = set()
        tables = with_roles(_with_partitions(format.tables(source, options), source), options)
        for table in _without_needless_batches(tables):
            if not (source.live and options.features):  # A stream may bring new keys for ever.
                columns.update(table.cells.columns)
            if options.name_files or options.labels:
                table = replace(
                    table, cells=table.cells.with_columns(**{FILE: pl.lit(source.name)})
                )
            yield table if options.keep_bad_rows else _sound(table, source, format.name)
        first = first or (source.name, columns)
        if differing := _differing(first[1], columns):
            yield table.closing(
                f"{first[0]} and {source.name} do not both have {differing}; "
                "absent cells are missing values."
            )


def _with_partitions(tables: Iterator[Table], source: Source) -> Iterator[Table]:
    for table in tables:
        added = [
            pl.lit(value, pl.String).alias(name)
            for name, value in source.partitions.items()
            if not find_column(table.cells.columns, name)
        ]
        yield replace(table, cells=table.cells.with_columns(added)) if added else table


def _without_needless_batches(tables: Iterator[Table]) -> Iterator[Table]:
    """A batch that holds a header alone would tell nothing of its layout."""
    held, any_rows = None, False
    for table in tables:
        any_rows = any_rows or table.cells.height > 0
        if table.cells.height or (any_rows and table.notes):
            yield table
        held = table
    if not any_rows:
        yield held or Table(pl.DataFrame(), "empty")


def _differing(first: set[str], other: set[str]) -> str:
    keys = set(map(name_key, first)) ^ set(map(name_key, other)) if first != other else set()
    names = sorted(name for name in first ^ other if name_key(name) in keys and name != PROBLEM)
    return some_names(names)


def _sound(table: Table, source: Source, format: str) -> Table:
    """Refuse a bad line, except the last of a log that its sensor is still writing."""
    if PROBLEM not in table.cells.columns:
        return table
    problems = table.cells[PROBLEM]
    if not problems.str.starts_with(source.name).any():
        return table  # A table that `qtriage extract` wrote names other files' problems.
    is_cut = source.ends_mid_line and format in ("zeek", "suricata")
    if not is_cut or problems.head(-1).count():
        raise DataError(problems.drop_nulls()[0])
    note = f"{problems[-1]}. The log ends there, mid-line, so that line was left out."
    return replace(table, cells=table.cells.head(-1).drop(PROBLEM), notes=(*table.notes, note))


def _agreeing(tables: Iterator[Table]) -> Iterator[Table]:
    """Spell each column as the first file does, and keep two sensors' flows apart."""
    spellings: dict[str, str] = {}
    known: set[str] = set()
    sensor = None
    for table in tables:
        sensor = sensor or table.sensor
        if table.sensor not in (None, sensor):
            raise DataError(
                f"{sensor} and {table.sensor} logs cannot be read together: they count differently"
            )
        if len(known) > limits.COLUMNS:  # Only a stream that brings ever new keys gets here.
            spellings, known = {}, set()
        columns = set(table.cells.columns)
        renamed: dict[str, str] = {}
        for name in sorted(columns - known):
            spelling = spellings.setdefault(name_key(name), name)
            # Two columns of one file that differ only in case are two columns.
            if spelling in columns or spelling in renamed.values():
                known.add(name)
            else:
                renamed[name] = spelling
        yield table.renamed(renamed) if renamed else table
