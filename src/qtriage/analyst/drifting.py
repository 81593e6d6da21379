"""`qtriage.drift`: how far data of any size has moved from a model's training rows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
import polars as pl

from qtriage.analyst.inputs import model_of, tables_of
from qtriage.analyst.rows import Batches
from qtriage.data.sampling import row_draws
from qtriage.display import Block, Displayed, Grid
from qtriage.docstrings import with_shared_parameters
from qtriage.evaluation.drift import Drift, measure_drift
from qtriage.models.model import Model
from qtriage.readers import ReadOptions, Table
from qtriage.wording import counted, listed, percent

SAMPLED_ROWS = 8192
"""Four times those of a model's profile, past which more rows tell little more."""
_SHOWN = 15


@dataclass(frozen=True, repr=False)
class DriftSummary(Displayed):
    found: Drift
    rows: int

    def blocks(self) -> Iterator[Block]:
        found, rows = self.found, self.rows
        columns = [shift for shift in found.shifts if shift.part == "column"]
        moved = [shift for shift in columns if shift.drifted]
        sampled = f", judged on {found.compared:,} of them" if found.compared < rows else ""
        yield (
            f"{'Drift' if found.drifted else 'No drift'} in {counted(rows, 'row')}{sampled}: "
            f"{len(moved):,} of {counted(len(columns), 'column')} moved."
        )
        if moved:
            lines = [(shift.name, f"{shift.index:.2f}", shift.how) for shift in moved[:_SHOWN]]
            yield Grid(None, ["Column", "Index", "How"], lines, prose=True)
        if moved[_SHOWN:]:
            yield f"The frame and --json have the other {len(moved) - _SHOWN:,}."
        yield ""
        for shift in sorted(found.shifts, key=lambda shift: shift.name, reverse=True):
            if shift.part != "column":
                mark = " (moved)" if shift.drifted else ""
                yield f"{shift.name.capitalize()}{mark}, {shift.how}."
        for shift in sorted(columns, key=lambda shift: -shift.unseen_share)[:_SHOWN]:
            if shift.unseen:
                share = percent(shift.unseen_share)
                values = listed(shift.unseen)
                yield f"Unseen or rare in training, in {share} of {shift.name!r}: {values}."

    def shown_notes(self) -> list[str]:
        return self.found.notes


class DriftFrame(pl.DataFrame):
    """It shows as the command's summary. A frame that is made from it shows as any other."""

    summary: DriftSummary | None = None

    def __repr__(self) -> str:
        return repr(self.summary) if self.summary else super().__repr__()

    def _repr_html_(self, **options: Any) -> str:
        return self.summary._repr_html_() if self.summary else super()._repr_html_(**options)


@with_shared_parameters
def drift(model: Any, data: Any, **options: Any) -> pl.DataFrame:
    """Tell whether data has moved from a model's training rows, and how. It needs no labels.

    A shift is drift when it is both large and beyond chance. Up to 8,192 rows are compared.

    Parameters
    ----------
    $model
    $data
    $options

    Returns
    -------
    polars.DataFrame
        A line for each column, the verdicts and novelty, with those that have drifted first. It
        displays as the command's summary, and ``print`` shows the frame itself.

        - ``part`` and ``name``: what was compared.
        - ``drifted``: whether it has.
        - ``index``: the population stability index. From 0.1 it is large.
        - ``chance``: the p-value, times the number of tests.
        - ``how``: the shift in words.
        - ``unseen_share`` and ``unseen``: the share of rows with a category or call that training
          never saw, and the commonest of those.

    Examples
    --------
    >>> import polars as pl
    >>> import qtriage
    >>> flows = pl.DataFrame({"duration": [at / 100 + 30 * (at % 2) for at in range(100)]})
    >>> labels = ["scan", "benign"] * 50
    >>> model = qtriage.DQNClassifier().fit(flows, labels)
    >>> qtriage.drift(model, flows * 100).filter(name="duration")["drifted"].item()
    True
    """
    trained, reading = model_of(model), ReadOptions(**options, keep_bad_rows=True)
    found, rows = drift_of(trained, tables_of(trained, data, reading))
    lines = map(msgspec.structs.asdict, found.shifts)
    frame = DriftFrame(lines, schema_overrides={"unseen": pl.List(pl.String)})
    frame.summary = DriftSummary(found, rows)
    return frame


def drift_of(model: Model, tables: Iterable[Table]) -> tuple[Drift, int]:
    """The drift of a random sample, and the number of rows that it was drawn from."""
    batches, generator = Batches(model, tables), row_draws()
    sample, draws = pl.DataFrame(), np.zeros(0)
    for _, features in batches:
        draws = np.append(draws, generator.random(features.height))
        kept = np.sort(np.argpartition(draws, min(SAMPLED_ROWS, len(draws)) - 1)[:SAMPLED_ROWS])
        sample = (pl.concat([sample, features]) if sample.height else features)[kept]
        draws = draws[kept]
    found = measure_drift(model, sample)
    return msgspec.structs.replace(found, notes=batches.notes() + found.notes), batches.rows
