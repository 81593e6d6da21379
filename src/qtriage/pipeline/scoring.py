"""table -> features -> probabilities -> decision -> verdicts."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np
import polars as pl

from qtriage.blas import one_blas_thread
from qtriage.data.keys import absent_keys, with_keys
from qtriage.decision.policy import STRANGE, UNSURE
from qtriage.decision.scores import REVIEW, Scores, review_verdict
from qtriage.models.explanation import explanations
from qtriage.models.familiarity import Marks, Oddities
from qtriage.models.model import CHUNK_ROWS, Model
from qtriage.progress import RowsDone, reported
from qtriage.readers import Paths, ReadOptions, Table, concatenate, read_batches
from qtriage.readers.flows import Flows
from qtriage.readers.names import require_names
from qtriage.readers.reports.behaviour import check_counted_alike
from qtriage.readers.walk import as_paths, is_stream
from qtriage.schema.conform import Conformed, conform_counting
from qtriage.wording import counted, listed

UNSEEN = "a category or call that training never saw"
FAR_OUT = "a value far outside training's"
USUAL = "an unknown category where training too had many rare ones"
BLANK = "too few usable features"
_FEWEST_TO_MISS_A_KEY = 20
"""A few records can all lack a key by chance."""


@dataclass(frozen=True)
class Verdicts:
    """One for each row. A row that could not be read has no prediction and NaN probabilities."""

    predictions: pl.Series
    confidence: pl.Series
    probabilities: np.ndarray
    notes: pl.Series
    scores: Scores
    """Of the rows that could be read, in full precision."""
    oddities: Oddities
    features: pl.DataFrame
    """These two are of those rows too."""
    bad_cells: dict[str, int] = field(default_factory=dict)
    explanations: pl.Series | None = None
    for_review: str = REVIEW
    """The prediction of a row that needs an analyst."""
    novelty: pl.Series | None = None
    """Each row's rank among held-out training rows, if it was asked for or there is one class."""
    best_guesses: pl.Series | None = None
    """For a model that abstains, the class that each row would have had."""
    absent: list[str] = field(default_factory=list)
    """The features that no record had a key for."""

    @classmethod
    def of(cls, model: Model, features: pl.DataFrame, has_repeats: bool = False) -> "Verdicts":
        scores, oddities = (_judged_once if has_repeats else _judged)(model, features)
        if oddities.blank.any():
            scores = scores._replace(review=scores.review.set(pl.Series(oddities.blank), BLANK))
        chosen, notes = scores.values.argmax(axis=1), scores.review
        probabilities = scores.probabilities.astype(np.float32, copy=False)
        predictions = model.class_names.gather(chosen)
        confidence = pl.Series(probabilities[np.arange(len(chosen)), chosen])
        for_review, guesses = review_verdict(model.classes), None
        if model.policy.abstention:
            guesses = predictions.set(_is_illegible(scores), None)
        if notes.null_count() < len(notes):
            predictions = predictions.set(notes.is_not_null(), for_review)
            confidence = confidence.set(notes.is_not_null(), None)
        if oddities.unseen or oddities.far:
            notes = notes.fill_null(_notes({UNSEEN: oddities.unseen, FAR_OUT: oddities.far}))
        return cls(
            predictions,
            confidence,
            probabilities,
            notes,
            scores=scores,
            oddities=oddities,
            features=features,
            for_review=for_review,
            best_guesses=guesses,
        )

    def explained(self, model: Model, wanted: pl.Series | None = None) -> "Verdicts":
        """With what drove each verdict or best guess: of the `wanted` rows, or of all."""
        places = self.predictions.is_not_null().arg_true()
        chosen = ~_is_illegible(self.scores)
        if wanted is not None:
            chosen &= wanted.gather(places)
        rows = np.flatnonzero(chosen.to_numpy())
        distinct, copies = _distinct(self.features[rows])
        classes = self.scores.values[rows[distinct]].argmax(axis=1)
        with one_blas_thread():  # Its threads would spin between these many small products.
            texts = explanations(model, self.features[rows[distinct]], classes).gather(copies)
        blank = pl.Series(dtype=pl.String).clear(len(self.predictions))
        return replace(self, explanations=blank.scatter(places.gather(rows), texts))

    def among(self, problems: pl.Series) -> "Verdicts":
        """Spread over the rows that have no problem."""
        sound = problems.is_null()
        own_row = (sound.cum_sum().cast(pl.Int64) - 1).set(~sound, None)
        probabilities = np.full((len(sound), self.probabilities.shape[1]), np.nan, np.float32)
        probabilities[sound.to_numpy()] = self.probabilities
        return replace(
            self,
            predictions=self.predictions.gather(own_row),
            confidence=self.confidence.gather(own_row),
            probabilities=probabilities,
            notes=problems.fill_null(self.notes.gather(own_row)),
            best_guesses=None if self.best_guesses is None else self.best_guesses.gather(own_row),
            novelty=None if self.novelty is None else self.novelty.gather(own_row),
        )


def _judged(model: Model, features: pl.DataFrame) -> tuple[Scores, Oddities]:
    scores = model.score(features)
    return scores, model.familiarity.oddities(features, scores.unseen)


def _judged_once(model: Model, features: pl.DataFrame) -> tuple[Scores, Oddities]:
    features = features.rechunk()  # Rows are gathered several times as quickly from one chunk.
    distinct, places = _distinct(features)
    scores, (blank, *faults) = _judged(model, features[distinct])
    marks = ({name: rows[places] for name, rows in fault.items()} for fault in faults)
    return Scores._make(part[places] for part in scores), Oddities(blank[places], *marks)


def _distinct(features: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The number of one row of each set of equal rows, and each row's place among those."""
    places = features.hash_rows().rank("dense").to_numpy().astype(np.intp) - 1
    rows = np.zeros(places.max(initial=-1) + 1, np.intp)
    rows[places] = np.arange(len(places))
    return rows, places


def _is_illegible(scores: Scores) -> pl.Series:
    """Which rows have too little that the model knows for even a guess."""
    return ~scores.review.is_in([UNSURE, STRANGE]).fill_null(True)


def _notes(faults: dict[str, Marks]) -> pl.Series:
    """Each row's faults with their columns. Each distinct note is worded once."""
    places = [(fault, column) for fault, marks in faults.items() for column in marks]
    marked = np.column_stack([faults[fault][column] for fault, column in places])
    rows = np.flatnonzero(marked.any(axis=1))
    packed = np.ascontiguousarray(np.packbits(marked[rows], axis=1))
    _, firsts, wording = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), True, True)

    def note(row: int) -> str:
        columns = defaultdict(list)
        for fault, column in compress(places, marked[row]):
            columns[fault].append(column)
        return "; ".join(f"{fault}, in {listed(names)}" for fault, names in columns.items())

    codes = np.zeros(len(marked), np.uint32)
    codes[rows] = wording + 1
    return pl.Series([None, *map(note, rows[firsts])]).gather(codes)


def score(model: Model, table: Table, explain: bool = False, novelty: bool = False) -> Verdicts:
    """Score any table that has the model's feature columns."""
    features, bad_cells = readable_features(model, table)
    problems = table.problems
    absent = absent_keys(table, model.schema.columns)
    # Most flows repeat another: a scan sends every address the same packet.
    has_repeats = features.height > CHUNK_ROWS and Flows.of(table) is not None
    verdicts = replace(
        Verdicts.of(model, features, has_repeats), bad_cells=bad_cells, absent=absent
    )
    if novelty or (len(model.classes) == 1 and model.has_novelty):
        ranks = model.novelty(features, verdicts.scores.probabilities)
        verdicts = replace(verdicts, novelty=pl.Series(ranks))
    verdicts = verdicts.among(problems) if problems.count() else verdicts
    return verdicts.explained(model) if explain else verdicts


def readable_features(model: Model, table: Table) -> Conformed:
    """Of the rows that could be read. Raises DataError for rows that were measured otherwise."""
    model.origin.check_sensor(table)
    check_counted_alike({*model.schema.kinds, *model.schema.dropped}, table.cells.columns)
    problems = table.problems
    cells = table.cells.filter(problems.is_null()) if problems.count() else table.cells
    return features_of(model, replace(table, cells=cells))


def features_of(model: Model, table: Table) -> Conformed:
    """Each row's features follow from that row and the model alone."""
    schema = model.schema
    cells = with_keys(table, schema)
    if not cells.height:  # Such a table need not have the columns.
        cells = pl.DataFrame(schema=dict.fromkeys(schema.columns, pl.String) | cells.schema)
    return conform_counting(cells, schema, table.separator)


def reading_for(model: Model, reading: ReadOptions) -> ReadOptions:
    if reading.target is None and reading.changes_labels:
        reading = replace(reading, target=model.origin.target)
    # A model without a style of numbers is of release 0.1.0, which took no apostrophe off.
    keep_apostrophes = model.schema.numbers is None
    return replace(reading, features=model.schema.columns, keep_apostrophes=keep_apostrophes)


def batches_for(
    model: Model, paths: Paths, reading: ReadOptions, progress: RowsDone | None = None
) -> Iterator[Table]:
    """The batches of files, read as that model needs them."""
    paths = as_paths(paths)
    batches = read_batches(paths, reading_for(model, reading))
    if not is_stream(paths):
        batches = _with_all_columns(model, batches)
    return reported(
        (part for each in batches for part in parts(each, model.rows_at_once)), progress
    )


def parts(table: Table, rows: int) -> Iterator[Table]:
    """The cells in order, at most so many rows at a time. A table without rows is one part."""
    for first in range(0, table.cells.height or 1, rows):
        yield replace(table, cells=table.cells.slice(first, rows))


def _with_all_columns(model: Model, tables: Iterator[Table]) -> Iterator[Table]:
    """Refuse records of which none has a feature, or many never have one that training's all had.

    The last batch is held back, so that a small file is refused before any verdict.
    """
    kinds = model.schema.columns
    absent, rows, held = set(kinds), 0, list[Table]()
    for table in tables:
        if table.cells.height:
            yield from held
            held, rows = [], rows + table.cells.height
            absent.intersection_update(absent_keys(table, kinds) if absent else ())
        held.append(table)
        if not absent:
            yield from held
            yield from tables
            return
    is_missing = rows >= _FEWEST_TO_MISS_A_KEY and not model.origin.takes_absent_keys
    if rows and (is_missing or len(absent) == len(kinds)):
        keys = concatenate(held).cells.columns
        require_names(
            [name for name in kinds if name in absent],
            [key for key in keys if key not in kinds],
            "feature",
        )
    yield from held


class Tally:
    """Counts, batch after batch, what the user should hear of at the end."""

    def __init__(self) -> None:
        self.rows = 0
        self.absent: list[str] = []
        """The features that no record has had so far."""
        self._troubles: Counter[str] = Counter()
        self._odd_rows: Counter[str] = Counter()
        self._odd_columns = {fault: Counter[str]() for fault in (UNSEEN, FAR_OUT, USUAL)}
        self._bad_cells: Counter[str] = Counter()
        self._read_notes: dict[str, None] = {}

    def add(self, table: Table, verdicts: Verdicts) -> None:
        scores, oddities = verdicts.scores, verdicts.oddities
        if table.cells.height:
            still = set(self.absent if self.rows else verdicts.absent)
            self.absent = [name for name in verdicts.absent if name in still]
        self.rows += table.cells.height
        faults = {UNSEEN: oddities.unseen, FAR_OUT: oddities.far, USUAL: oddities.usual}
        for fault, marks in faults.items():
            self._odd_rows[fault] += int(np.any(list(marks.values()), axis=0).sum())
            self._odd_columns[fault].update({name: int(marks[name].sum()) for name in marks})
        self._troubles[f"had {BLANK} for a class"] += int(oddities.blank.sum())
        self._troubles[f"got the verdict {verdicts.for_review!r}"] += scores.review.count()
        self._troubles["could not be read"] += table.cells.height - len(scores.unseen)
        self._bad_cells.update(verdicts.bad_cells)
        self._read_notes.update(dict.fromkeys(table.notes))

    def notes(self) -> list[str]:
        troubles = [self._share(rows, trouble) for trouble, rows in (+self._troubles).items()]
        return [*self._read_notes, *self.notes_on_cells(usual=True), *troubles]

    def notes_on_cells(self, usual: bool = False) -> list[str]:
        """Each names its columns, the worst first."""
        notes = [
            self._share(
                self._odd_rows[fault], f"had {fault}, in {listed(dict(each.most_common()))}"
            )
            for fault, each in self._odd_columns.items()
            if each and (usual or fault != USUAL)
        ]
        if self.absent:
            notes.append(f"No record has {listed(self.absent)}: scored as missing.")
        if self._bad_cells:
            notes.append(
                f"Text in numeric columns was scored as missing: {listed(self._bad_cells)}."
            )
        return notes

    def _share(self, rows: int, trouble: str) -> str:
        return f"{counted(rows, 'row')} ({rows / self.rows:.1%}) {trouble}."
