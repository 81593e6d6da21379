from dataclasses import replace
from typing import TYPE_CHECKING

import typer

from qtriage.cli.options import DataArgument, JobsOption, JsonOption, ModelArgument, ReadingOptions
from qtriage.cli.terminal import progress_bar, show, show_json, show_table, tell_notes
from qtriage.wording import counted, listed, percent

if TYPE_CHECKING:
    from qtriage.evaluation.drift import Drift

_DRIFTED, _SHOWN = 6, 15


def drift(
    model: ModelArgument,
    data: DataArgument,
    reading: ReadingOptions,
    as_json: JsonOption = False,
    jobs: JobsOption = None,
) -> None:
    """Tell whether data has moved from the training rows, and how. It needs no labels.

    The exit code is 6 if a column, the verdicts or novelty have shifted far and beyond chance.

    Example: `qtriage drift model this-week.csv`
    """
    from qtriage.analyst.drifting import drift_of
    from qtriage.models.file import read_model
    from qtriage.pipeline.scoring import batches_for

    trained, reading = read_model(model), replace(reading, keep_bad_rows=True)
    with progress_bar("Reading") as progress:
        found, rows = drift_of(trained, batches_for(trained, data, reading, progress))
    if as_json:
        show_json({"rows": rows}, found)
    else:
        _show_drift(found, rows)
    tell_notes(found.notes)
    if found.drifted:
        raise typer.Exit(_DRIFTED)


def _show_drift(found: "Drift", rows: int) -> None:
    columns = [shift for shift in found.shifts if shift.part == "column"]
    moved = [shift for shift in columns if shift.drifted]
    sampled = f", judged on {found.compared:,} of them" if found.compared < rows else ""
    show(
        f"{'Drift' if found.drifted else 'No drift'} in {counted(rows, 'row')}{sampled}: "
        f"{len(moved):,} of {counted(len(columns), 'column')} moved."
    )
    if moved:
        lines = [(shift.name, f"{shift.index:.2f}", shift.how) for shift in moved[:_SHOWN]]
        show_table(["Column", "Index", "How"], lines, prose=True)
    if moved[_SHOWN:]:
        show(f"--json lists the other {len(moved) - _SHOWN:,}.")
    show()
    for shift in sorted(found.shifts, key=lambda shift: shift.name, reverse=True):
        if shift.part != "column":
            show(f"{shift.name.capitalize()}{' (moved)' if shift.drifted else ''}, {shift.how}.")
    for shift in sorted(columns, key=lambda shift: -shift.unseen_share)[:_SHOWN]:
        if shift.unseen:
            share = percent(shift.unseen_share)
            values = listed(shift.unseen)
            show(f"Unseen or rare in training, in {share} of {shift.name!r}: {values}.")
