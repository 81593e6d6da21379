"""`--labels` with the output of `suggest` or `check-labels`: answers for a few of the rows.

Every other row keeps the label that it has, so old and new files can be read together.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

import polars as pl

from qtriage.errors import DataError
from qtriage.escaping import unescaped_cells
from qtriage.readers.names import find_column, usual_target
from qtriage.readers.options import ReadOptions
from qtriage.readers.side.keys import SideIndex
from qtriage.readers.table import FILE, HASHES, Table
from qtriage.wording import counted

ROW, PLACE, LABEL = "row", "place", "label"
STANDS_FOR, LIKELIER = "stands_for", "likelier"
COUNTED = r"^\d{1,9}$"
"""Such an id may only count the rows of its file, so that another file has it too."""


def is_worksheet(header: Sequence[str]) -> bool:
    return LABEL in header and (STANDS_FOR in header or LIKELIER in header)


def names_places(header: Sequence[str]) -> bool:
    """Each line of such a sheet means one row of one file, though its id may recur in another."""
    return is_worksheet(header) and PLACE in header


class Places:
    """Numbers rows from 1, batch after batch: in the whole input, and within each file."""

    def __init__(self) -> None:
        self._rows, self._in_file = 0, Counter[str]()

    def of(self, table: Table) -> pl.DataFrame:
        """The columns `row`, `file` and `in_file`. A frame or a report has no file."""
        height = table.cells.height
        files = table.cells.get_column(FILE, default=pl.Series(dtype=pl.String).clear(height))
        before = pl.col("file").replace_strict(self._in_file, default=0, return_dtype=pl.Int64)
        places = files.to_frame("file").with_columns(
            row=pl.int_range(pl.len()) + self._rows + 1,
            in_file=pl.int_range(pl.len()).over("file") + 1 + (before if self._in_file else 0),
        )
        self._rows += height
        self._in_file.update(dict(files.drop_nulls().value_counts().iter_rows()))
        return places


def answered(
    tables: Iterator[Table],
    path: Path,
    header: list[str],
    rows: list[list[str]],
    options: ReadOptions,
    alone: bool,
) -> Iterator[Table]:
    """`alone` says that the data is one file."""
    answers, places = _Answers(path, _sheet(path, header, rows), alone), Places()
    target = options.target
    samples: list[tuple[Table, pl.Series, pl.Series]] = []
    for table in tables:
        if not table.cells.height:
            yield table
            continue
        columns = table.cells.columns
        own = find_column(columns, options.target) or table.target or usual_target(columns)
        target = find_column(columns, target) or target or own or LABEL
        known = table.cells.get_column(own or "", default=_blank(table)).cast(pl.String)
        given = answers.for_rows(table, places.of(table), known)
        label_columns = tuple(dict.fromkeys(filter(None, (target, own, *table.label_columns))))
        table = replace(table, target=target, label_columns=label_columns)
        if HASHES in columns and STANDS_FOR in header:
            samples.append((table, given, known))
        else:  # Rules replace the data's own labels, and fill the gaps later.
            yield _with(table, given if options.label_rules else given.fill_null(known))
    yield from _without_inboxes(samples, path)
    yield table.closing(answers.summary())


def _blank(table: Table) -> pl.Series:
    return pl.Series(dtype=pl.String).clear(table.cells.height)


def _with(table: Table, labels: pl.Series) -> Table:
    return replace(table, cells=table.cells.with_columns(labels.alias(table.target or LABEL)))


def _without_inboxes(
    samples: list[tuple[Table, pl.Series, pl.Series]], path: Path
) -> Iterator[Table]:
    """Each batch comes with its answers, and with the names of its samples' folders.

    A folder that suggestions came from holds new samples, and is no class unless an answer says so.
    """
    asked = {name for _, given, folders in samples for name in folders.filter(given.is_not_null())}
    inboxes = sorted(asked - {None} - {label for _, given, _ in samples for label in given})
    for table, given, folders in samples:
        yield _with(table, given.fill_null(folders.replace(inboxes, [None] * len(inboxes))))
    for name in inboxes:
        yield table.closing(f"{path}: answers samples in the folder {name!r}, so that is no class.")


def _sheet(path: Path, header: list[str], rows: list[list[str]]) -> pl.DataFrame:
    """The sheets of several months may have been joined, each under a header of its own."""
    key, lines = header[0], []
    for row in rows:
        if not is_worksheet(row):
            lines.append(dict(zip(header, row, strict=False)))
        elif (header := row)[0] != key:
            raise DataError(f"{path}: names some rows by {key!r}, and others by {row[0]!r}")
    return pl.DataFrame(lines, dict.fromkeys([key, PLACE, LABEL], pl.String))


class _Answers:
    """A line with a place counts in that file alone. One without goes by its id."""

    def __init__(self, path: Path, sheet: pl.DataFrame, alone: bool) -> None:
        self._path, self._alone, self._key = path, alone, sheet.columns[0]
        cells = {name: unescaped_cells(sheet[name]).replace("", None) for name in sheet.columns}
        lines = pl.DataFrame({"key": cells[self._key], LABEL: cells[LABEL], PLACE: cells[PLACE]})
        lines = lines.drop_nulls(LABEL).unique(maintain_order=True).with_row_index("line")
        if not lines.height:
            raise DataError(f"{path}: no row has its label filled in")
        self._given = lines.height
        self._placed = lines.drop_nulls(PLACE).with_columns(
            source=pl.col(PLACE).str.extract(r"^(.*):\d+$"),
            in_file=pl.col(PLACE).str.extract(r":(\d+)$").cast(pl.Int64, strict=False),
        )
        self._unplaced = lines.filter(pl.col(PLACE).is_null())
        if self._key == ROW and self._unplaced.height and not alone:
            raise DataError(
                f"{path}: counts the rows of one file, and has no column {PLACE!r} that says "
                "which. Give that file alone"
            )
        self._index = SideIndex(self._unplaced, "key", [LABEL], str(path))
        self._used: dict[int, str | None] = {}
        self._rows = 0

    def for_rows(self, table: Table, places: pl.DataFrame, known: pl.Series) -> pl.Series:
        """The answer for each row, or null."""
        id_column = None if self._key == ROW else find_column(table.cells.columns, self._key)
        answers = known.clear(len(known))
        if id_column or self._key == ROW:
            found = self._index.positions(table.cells if id_column else places, id_column or ROW)
            answers = self._unplaced[LABEL].gather(found)
            self._used.update(dict.fromkeys(self._unplaced["line"].gather(found.drop_nulls())))
        ids = table.cells[id_column].cast(pl.String).str.strip_chars() if id_column else None
        pairs = self._by_place(places.with_columns(is_blank=known.is_null()), ids)
        for line, file in pairs["line", "file"].unique().iter_rows():
            if (earlier := self._used.setdefault(line, file)) != file:
                raise DataError(f"{self._path}: one of its places fits both {earlier} and {file}")
        pairs = pairs.unique(["at", LABEL])
        if (twice := pairs.filter(pl.col("at").is_duplicated())).height:
            raise DataError(f"{self._path}: {twice[PLACE][0]!r} has several rows that disagree")
        answers = answers.scatter(pairs["at"], pairs[LABEL])
        self._rows += answers.count()
        return answers

    def summary(self) -> str:
        found = len(self._used)
        if not found:
            raise DataError(
                f"{self._path}: none of its rows is in the data. Give the files that it was made "
                "from, under the same names"
            )
        missed = f" The other {self._given - found:,} are of rows that are not in the data."
        shared = f" to {self._rows:,} rows, as ids repeat" if self._rows > found else ""
        gave = f"{self._path}: gave {counted(found, 'label')}{shared}."
        return gave + missed if found < self._given else gave

    def _by_place(self, rows: pl.DataFrame, ids: pl.Series | None) -> pl.DataFrame:
        """Within its file, a line goes by its id if it has one, and else by its number."""
        sources = self._placed["source"].unique().drop_nulls()
        fits = pl.DataFrame(
            [
                (file, source, _same_file(file, source))
                for file in rows["file"].unique().drop_nulls()
                for source in sources
            ],
            {"file": pl.String, "source": pl.String, "is_same": pl.Boolean},
            orient="row",
        )
        lines, rows = self._placed.join(fits, on="source"), rows.with_row_index("at")
        numbered = lines if ids is None else lines.filter(pl.col("key").is_null())
        pairs = [rows.join(numbered, on=["file", "in_file"])]
        if ids is not None:
            pairs.append(rows.with_columns(key=ids).join(lines, on=["file", "key"]))
        # A lone file may have been renamed, but then no label of its own is overruled.
        is_renamed = self._alone and len(sources) == 1
        joined = pl.concat(pairs, how="diagonal")
        return joined.filter(pl.col("is_same") | (pl.col("is_blank") & is_renamed))


def _same_file(one: str, other: str) -> bool:
    """Also from another folder: one path then ends as the other does."""
    parts = [
        [part for part in PurePosixPath(name.replace("\\", "/")).parts if part != ".."][::-1]
        for name in (one, other)
    ]
    return all(ours == theirs for ours, theirs in zip(*parts, strict=False))
