"""What a model or a data set holds."""

from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from qtriage.data.columns import ColumnReport, report_columns
from qtriage.data.origin import Origin
from qtriage.data.roles import ColumnChoice, infer_columns, read_with_roles
from qtriage.encoders.traces import TraceForm
from qtriage.evaluation.splits import duplicate_groups, value_groups
from qtriage.files import MODEL_FILE
from qtriage.models.file import from_bytes, model_file, read_bytes
from qtriage.models.model import Model
from qtriage.readers import Paths, ReadOptions
from qtriage.schema.labels import class_counts


class DataReport(msgspec.Struct, frozen=True):
    """The rows that `train` would learn from, or all of them where there are no labels."""

    format: str | None
    target: str | None
    rows: int
    classes: dict[str, int]
    duplicates: int
    """Rows whose features repeat an earlier row's."""
    conflicts: int
    """Rows whose features also occur under another label."""
    columns: ColumnReport
    notes: list[str]


class ModelReport(msgspec.Struct, frozen=True, kw_only=True):
    sha256: str
    """That of the model file, as receipts and the server name it."""
    classes: dict[str, int]
    columns: ColumnReport
    origin: Origin = msgspec.field(name="source")
    traces: dict[str, list[TraceForm]]
    """For each column of calls, the form that new traces are reduced to. Shards may differ."""
    settings: dict[str, Any]
    notes: list[str]


def is_model(path: Path) -> bool:
    return path.suffix == ".safetensors" or (path / MODEL_FILE).is_file()


def inspect_data(paths: Paths, reading: ReadOptions, choice: ColumnChoice) -> DataReport:
    table = read_with_roles(paths, reading, choice)
    if table.labels.count():
        table = table.labelled()
    found = infer_columns(table)
    twins, classes = duplicate_groups(found.features), value_groups(table.labels)
    return DataReport(
        format=table.format,
        target=table.target,
        rows=len(twins),
        classes=class_counts(table.labels),
        duplicates=int(np.count_nonzero(twins != np.arange(len(twins)))),
        conflicts=int(np.isin(twins, twins[classes != classes[twins]]).sum()),
        columns=report_columns(found, table.labels),
        notes=list(table.notes),
    )


def inspect_model(path: Path) -> ModelReport:
    data = read_bytes(file := model_file(path))
    model = from_bytes(data, Model, file)
    counts = zip(map(str, model.classes), model.counts, strict=True)
    return ModelReport(
        sha256=sha256(data).hexdigest(),
        classes=dict(sorted(counts, key=lambda pair: pair[1])),
        columns=ColumnReport(model.schema.kinds, model.schema.dropped),
        origin=model.origin,
        traces=_trace_forms(model),
        settings=model.settings,
        notes=model.notes,
    )


def _trace_forms(model: Model) -> dict[str, list[TraceForm]]:
    forms: dict[str, dict[TraceForm, None]] = {}
    for encoder in model.scorer.encoders():
        for calls in encoder.calls:
            forms.setdefault(calls.column, {})[calls.form] = None
    return {column: list(distinct) for column, distinct in forms.items()}
