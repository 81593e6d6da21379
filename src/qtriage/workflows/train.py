"""Labelled files to a model folder."""

from pathlib import Path

import msgspec

from qtriage.errors import SettingsError
from qtriage.learners.examples import Learner, Progress
from qtriage.learners.sampling import budget_note
from qtriage.learners.sharded import ShardedLearner
from qtriage.learners.training import train_model, with_carried
from qtriage.models.model import Model
from qtriage.schema.conform import conform_counting
from qtriage.schema.inference import Inferred
from qtriage.schema.labels import class_counts
from qtriage.store.folder import Folder, save_alone
from qtriage.store.layout import Layout
from qtriage.store.rows import Batch
from qtriage.store.store import Store
from qtriage.workers import count_jobs, warm_up
from qtriage.workflows.columns import ColumnReport, report_columns
from qtriage.workflows.labelled import Rows


class TrainingReport(msgspec.Struct, frozen=True):
    format: str | None
    target: str | None
    rows: int
    classes: dict[str, int]
    columns: ColumnReport
    notes: list[str]


def prepare(learner: Learner, folder: Path, replace: bool = False) -> None:
    """Before any reading: refuse a place where no model can be saved, and start the workers."""
    if blocker := next((path for path in (folder, *folder.parents) if path.is_file()), None):
        raise SettingsError(f"{blocker} is a file, and a model is a folder.")
    if not replace:
        Folder(folder).check_replaceable()
    if isinstance(learner, ShardedLearner):
        warm_up(min(learner.sharding.shards, count_jobs(learner.jobs)))


def train(
    rows: Rows,
    learner: Learner,
    folder: Path,
    progress: Progress | None = None,
    replace: bool = False,
) -> TrainingReport:
    """Train and save a model. After any error, a model already in `folder` is as it was."""
    place = Folder(folder)
    notes = [f"Purged the rows of the model that was in {folder}."] * place.has_store()
    model, found, store = _train(rows, learner, progress)
    if store:
        store.save(model, folder, replace)
        notes.append(f"The training rows are kept in {place.store}, for forget, add and audit.")
    else:
        save_alone(model, folder, replace)
    classes = class_counts(rows.labels, rows.weights)
    return TrainingReport(
        format=rows.source.format,
        target=rows.source.target,
        rows=sum(classes.values()),
        classes=classes,
        columns=report_columns(found, rows.labels),
        notes=[*rows.notes, *model.notes, *notes],
    )


def train_rows(
    rows: Rows, learner: Learner, progress: Progress | None = None
) -> tuple[Model, Inferred]:
    """Train on labelled rows in memory. The schema and the leak guard see these rows alone."""
    return _train(rows, learner, progress)[:2]


def _train(
    rows: Rows, learner: Learner, progress: Progress | None
) -> tuple[Model, Inferred, Store | None]:
    if isinstance(learner, ShardedLearner):
        layout = layout_of(rows, learner.sharding.shard_by)
        store, model = Store.train(learner, batch_of(rows), layout, progress)
        return model, Inferred(model.schema, *conform_counting(rows.cells, model.schema)), store
    found = rows.infer_schema()
    model = train_model(
        learner,
        found.features,
        rows.labels,
        found.schema,
        ids=rows.ids,
        weights=rows.weights,
        source=with_carried(rows.source, found.schema),
        progress=progress,
    )
    if rows.weights is not None:
        counts = class_counts(rows.labels, rows.weights)
        note = budget_note(len(rows.labels), sum(counts.values()))
        in_files = [counts[str(name)] for name in model.classes]
        model = msgspec.structs.replace(model, counts=in_files, notes=[*model.notes, note])
    return model, found, None


def batch_of(rows: Rows) -> Batch:
    ids = rows.cells[rows.source.id] if rows.source.id else None
    return Batch(rows.cells, rows.labels if rows.typed is None else rows.typed, ids)


def layout_of(rows: Rows, shard_by: str | None = None) -> Layout:
    layout = Layout(
        rows.source, rows.kinds, rows.keep, rows.drop, header=rows.header, options=rows.options
    )
    return layout.fitted_to(rows.cells, rows.source.id is not None, shard_by)
