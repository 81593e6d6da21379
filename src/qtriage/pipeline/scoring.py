"""table -> features -> probabilities -> decision -> verdicts."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np
import polars as pl

from qtriage.decision.scores import REVIEW, Scores, review_verdict
from qtriage.models.explanation import explanations
from qtriage.models.familiarity import Marks, Oddities
from qtriage.models.model import Model
from qtriage.progress import RowsDone, reported
from qtriage.readers import PROBLEM, Paths, ReadOptions, Table, read_batches
from qtriage.readers.names import match_names
from qtriage.readers.reports.behaviour import check_counted_alike
from qtriage.schema.conform import conform_counting
from qtriage.wording import counted, listed

UNSEEN = "a category or call that training never saw"
FAR_OUT = "a value far outside training's"
USUAL = "an unknown category where training too had many rare ones"
BLANK = "too few usable features"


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
    """Of those rows too."""
    bad_cells: dict[str, int] = field(default_factory=dict)
    explanations: pl.Series | None = None
    for_review: str = REVIEW
    """The prediction of a row that needs an analyst."""
    novelty: pl.Series | None = None
    """Each row's rank among held-out training rows, if it was asked for or there is one class."""

    @classmethod
    def of(cls, model: Model, features: pl.DataFrame) -> "Verdicts":
        scores = model.score(features)
        oddities = model.familiarity.oddities(features, scores.unseen)
        if oddities.blank.any():
            scores = scores._replace(review=scores.review.set(pl.Series(oddities.blank), BLANK))
        chosen, notes = scores.values.argmax(axis=1), scores.review
        probabilities = scores.probabilities.astype(np.float32, copy=False)
        predictions = model.class_names.gather(chosen)
        confidence = pl.Series(probabilities[np.arange(len(chosen)), chosen])
        for_review = review_verdict(model.classes)
        if notes.null_count() < len(notes):
            predictions = predictions.set(notes.is_not_null(), for_review)
            confidence = confidence.set(notes.is_not_null(), None)
        if oddities.unseen or oddities.far:
            notes = notes.fill_null(_notes({UNSEEN: oddities.unseen, FAR_OUT: oddities.far}))
        return cls(
            predictions, confidence, probabilities, notes, scores, oddities, for_review=for_review
        )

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
            explanations=None if self.explanations is None else self.explanations.gather(own_row),
            novelty=None if self.novelty is None else self.novelty.gather(own_row),
        )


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
    model.origin.check_sensor(table)
    check_counted_alike({*model.schema.kinds, *model.schema.dropped}, table.cells.columns)
    problems = table.cells.get_column(PROBLEM, default=pl.Series(dtype=pl.String))
    cells = table.cells.filter(problems.is_null()) if problems.count() else table.cells
    if not cells.height:  # Such a table need not have the columns.
        cells = pl.DataFrame(schema=dict.fromkeys(model.schema.columns, pl.String) | cells.schema)
    features, bad_cells = conform_counting(cells, model.schema)
    verdicts = replace(Verdicts.of(model, features), bad_cells=bad_cells)
    if novelty or (len(model.classes) == 1 and model.has_novelty):
        ranks = model.novelty(features, verdicts.scores.probabilities)
        verdicts = replace(verdicts, novelty=pl.Series(ranks))
    if explain:
        texts = explanations(model, features, verdicts.scores.values.argmax(axis=1))
        reviewed = verdicts.scores.review.is_not_null()
        verdicts = replace(verdicts, explanations=texts.set(reviewed, None))
    return verdicts.among(problems) if problems.count() else verdicts


def batches_for(
    model: Model, paths: Paths, reading: ReadOptions, progress: RowsDone | None = None
) -> Iterator[Table]:
    """The batches of files, read as that model needs them."""
    if reading.target is None and reading.changes_labels:
        reading = replace(reading, target=model.origin.target)
    reading = replace(reading, features=model.schema.columns)
    batches = read_batches(paths, reading)
    return reported(
        (part for each in batches for part in parts(each, model.rows_at_once)), progress
    )


def parts(table: Table, rows: int) -> Iterator[Table]:
    """The cells in order, at most so many rows at a time. A table without rows is one part."""
    for first in range(0, table.cells.height or 1, rows):
        yield replace(table, cells=table.cells.slice(first, rows))


def with_absent_fields(cells: pl.DataFrame, model: Model) -> tuple[pl.DataFrame, list[str]]:
    """JSON omits what is unset, so a few lines may lack some features. Most they may not lack."""
    found = match_names(model.schema.columns, cells.columns)
    absent = [name for name in model.schema.columns if name not in found]
    if not absent or len(found) < len(absent):
        return cells, []
    return cells.with_columns(pl.lit(None, pl.String).alias(name) for name in absent), absent


class Tally:
    """Counts, batch after batch, what the user should hear of at the end."""

    def __init__(self) -> None:
        self.rows = 0
        self._troubles: Counter[str] = Counter()
        self._odd_rows: Counter[str] = Counter()
        self._odd_columns = {fault: Counter[str]() for fault in (UNSEEN, FAR_OUT, USUAL)}
        self._bad_cells: Counter[str] = Counter()
        self._read_notes: dict[str, None] = {}

    def add(self, table: Table, verdicts: Verdicts) -> None:
        scores, oddities = verdicts.scores, verdicts.oddities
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
        if self._bad_cells:
            notes.append(
                f"Text in numeric columns was scored as missing: {listed(self._bad_cells)}."
            )
        return notes

    def _share(self, rows: int, trouble: str) -> str:
        return f"{counted(rows, 'row')} ({rows / self.rows:.1%}) {trouble}."
