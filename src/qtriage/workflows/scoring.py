"""A model's verdicts on batches of rows, shared by `predict`, `evaluate` and `validate`."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from qtriage.errors import DataError
from qtriage.evaluation.explanation import explanations
from qtriage.models.model import Model
from qtriage.models.origin import Origin
from qtriage.models.scores import REVIEW, Scores
from qtriage.readers import PROBLEM, Paths, ReadOptions, Table, read_batches
from qtriage.schema.conform import conform_counting
from qtriage.schema.names import match_names
from qtriage.workflows.wording import counted, listed

UNSEEN = "a category or call that training never saw"

RowsDone = Callable[[int], None]


@dataclass(frozen=True)
class Verdicts:
    """One for each row. A row that could not be read has no prediction and NaN probabilities."""

    predictions: pl.Series
    confidence: pl.Series
    probabilities: NDArray[np.float32]
    notes: pl.Series
    explanations: pl.Series | None = None

    @classmethod
    def of(cls, scores: Scores, classes: pl.Series) -> "Verdicts":
        chosen = scores.values.argmax(axis=1)
        probabilities = scores.probabilities.astype(np.float32, copy=False)
        predictions = classes.gather(chosen)
        confidence = pl.Series(probabilities[np.arange(len(chosen)), chosen])
        notes = scores.review
        if notes.null_count() < len(notes):
            reviewed = notes.is_not_null()
            predictions, confidence = (
                predictions.set(reviewed, REVIEW),
                confidence.set(reviewed, None),
            )
        if scores.unseen.any():
            notes = notes.fill_null(
                pl.Series([None, UNSEEN]).gather(scores.unseen.astype(np.uint32))
            )
        return cls(predictions, confidence, probabilities, notes)


def check_sensor(source: Origin, table: Table) -> None:
    trained_on = source.sensor
    if trained_on and table.sensor and table.sensor != trained_on:
        raise DataError(
            f"The model was trained on {trained_on} rows, and these come from "
            f"{table.sensor}. The two measure differently: train a model for each."
        )


def with_absent_fields(cells: pl.DataFrame, model: Model) -> tuple[pl.DataFrame, list[str]]:
    """JSON omits what is unset, so a few lines may lack some features. Most they may not lack."""
    found = match_names(model.schema.kinds, cells.columns)
    absent = [name for name in model.schema.kinds if name not in found]
    if not absent or len(found) < len(absent):
        return cells, []
    return cells.with_columns(pl.lit(None, pl.String).alias(name) for name in absent), absent


class Scorer:
    """Scores batch after batch, and counts what the user should hear of at the end."""

    def __init__(self, model: Model, explain: bool = False) -> None:
        self.model, self.explain = model, explain
        self.classes = [str(name) for name in model.classes]
        self.rows = 0
        self._unseen = self._reviewed = self._unreadable = 0
        self._bad_cells: Counter[str] = Counter()
        self._read_notes: dict[str, None] = {}

    def read(
        self, paths: Paths, reading: ReadOptions, progress: RowsDone | None = None
    ) -> Iterator[Table]:
        """The batches of files that this model can score."""
        if reading.target is None and (reading.labels or reading.label_map):
            reading = replace(reading, target=self.model.source.target)
        for table in read_batches(paths, reading):
            check_sensor(self.model.source, table)
            self._read_notes.update(dict.fromkeys(table.notes))
            yield table
            if progress:
                progress(self.rows)

    def score(self, cells: pl.DataFrame) -> Verdicts:
        self.rows += cells.height
        problems = cells.get_column(PROBLEM, default=pl.Series(dtype=pl.String))
        if not problems.count():
            return self._score_sound(cells)
        self._unreadable += problems.count()
        sound = problems.is_null()
        found = self._score_sound(cells.filter(sound))
        source_row = (sound.cum_sum().cast(pl.Int64) - 1).set(~sound, None)
        probabilities = np.full((cells.height, len(self.classes)), np.nan, np.float32)
        probabilities[sound.to_numpy()] = found.probabilities
        return Verdicts(
            found.predictions.gather(source_row),
            found.confidence.gather(source_row),
            probabilities,
            problems.fill_null(found.notes.gather(source_row)),
            None if found.explanations is None else found.explanations.gather(source_row),
        )

    def notes(self) -> list[str]:
        shares = {
            f"had {UNSEEN}, scored as unknown": self._unseen,
            f"got the verdict {REVIEW!r}": self._reviewed,
            "could not be read": self._unreadable,
        }
        notes = [
            f"{counted(rows, 'row')} ({rows / self.rows:.1%}) {what}."
            for what, rows in shares.items()
            if rows
        ]
        if self._bad_cells:
            notes.append(
                f"Text in numeric columns was scored as missing: {listed(self._bad_cells)}."
            )
        return [*self._read_notes, *notes]

    def _score_sound(self, cells: pl.DataFrame) -> Verdicts:
        if not cells.height:
            nothing = pl.Series(dtype=pl.String)
            probabilities = np.empty((0, len(self.classes)), np.float32)
            notes = nothing, nothing if self.explain else None
            return Verdicts(nothing, nothing.cast(pl.Float32), probabilities, *notes)
        features, bad_cells = conform_counting(cells, self.model.schema)
        scores = self.model.score_features(features)
        self._bad_cells.update(bad_cells)
        self._unseen += int(scores.unseen.sum())
        self._reviewed += scores.review.count()
        verdicts = Verdicts.of(scores, pl.Series(self.classes))
        if not self.explain:
            return verdicts
        texts = explanations(self.model, features, scores.values.argmax(axis=1))
        return replace(verdicts, explanations=texts.set(scores.review.is_not_null(), None))
