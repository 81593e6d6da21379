"""Labelled files to a model folder."""

from pathlib import Path

import msgspec

from qtriage.errors import SettingsError
from qtriage.learners.examples import Learner, Progress
from qtriage.learners.training import train_model
from qtriage.models.file import write_model
from qtriage.models.model import Model
from qtriage.schema.identifiers import CARRIED
from qtriage.schema.inference import Survey
from qtriage.schema.labels import class_counts
from qtriage.workflows.columns import ColumnReport, report_columns
from qtriage.workflows.labelled import Rows


class TrainingReport(msgspec.Struct, frozen=True):
    format: str | None
    target: str | None
    rows: int
    classes: dict[str, int]
    columns: ColumnReport
    notes: list[str]


def check_folder(folder: Path) -> None:
    """Refuse, before any training, a place where no model can be saved."""
    if blocker := next((path for path in (folder, *folder.parents) if path.is_file()), None):
        raise SettingsError(f"{blocker} is a file, and a model is a folder.")


def train(
    rows: Rows, learner: Learner, folder: Path, progress: Progress | None = None
) -> TrainingReport:
    """Train and save a model. After any error, a model already in `folder` is as it was."""
    model, found = train_rows(rows, learner, progress)
    write_model(model, folder)
    return TrainingReport(
        format=rows.source.format,
        target=rows.source.target,
        rows=len(rows.labels),
        classes=class_counts(rows.labels),
        columns=report_columns(found, rows.labels),
        notes=[*rows.notes, *model.notes],
    )


def train_rows(
    rows: Rows, learner: Learner, progress: Progress | None = None
) -> tuple[Model, Survey]:
    """Train on labelled rows in memory. The schema and the leak guard see these rows alone."""
    found = rows.survey()
    guarded = [name for name, reason in found.schema.dropped.items() if reason in CARRIED]
    carried = dict.fromkeys([*rows.source.carried, *guarded])
    source = msgspec.structs.replace(
        rows.source, carried=tuple(name for name in carried if name != rows.source.id)
    )
    model = train_model(
        learner,
        found.features,
        rows.labels,
        found.schema,
        ids=rows.ids,
        source=source,
        progress=progress,
    )
    return model, found
