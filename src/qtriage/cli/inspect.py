import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qtriage.cli.options import ColumnOptions, JobsOption, JsonOption, ReadingOptions
from qtriage.cli.tables import column_notes, show_classes, show_columns
from qtriage.cli.terminal import progress_bar, show, show_json, show_table, tell_notes
from qtriage.wording import counted

if TYPE_CHECKING:
    from qtriage.encoders.traces import TraceForm
    from qtriage.evaluation.inspect import DataReport, ModelReport

_MOST_COLUMNS_LISTED = 200


def inspect(
    paths: Annotated[
        list[Path], typer.Argument(metavar="MODEL|DATA", help="A model folder, or data.")
    ],
    reading: ReadingOptions,
    choice: ColumnOptions,
    as_json: JsonOption = False,
    jobs: JobsOption = None,
) -> None:
    """Describe a model, or data as `train` would see it.

    For data: format, rows, classes, column kinds, bad cells, duplicates and suspected leaks.

    Example: `qtriage inspect flows.csv --target attack`
    """
    from qtriage.evaluation.inspect import inspect_data, inspect_model, is_model

    if len(paths) == 1 and is_model(paths[0]):
        (show_json if as_json else _show_model)(inspect_model(paths[0]))
        return
    with progress_bar("Reading"):
        report = inspect_data(paths, reading, choice)
    (show_json if as_json else _show_data)(report)
    tell_notes(report.notes)


def _show_data(report: "DataReport") -> None:
    labels = f"labels in {report.target!r}" if report.target else "no label column (see --target)"
    show(f"Format {report.format}, {counted(report.rows, 'row')}, {labels}")
    if report.classes:
        show_classes(report.classes)
    show_columns(report.columns, every=len(report.columns.kinds) <= _MOST_COLUMNS_LISTED)
    show()
    show(f"Duplicates: {counted(report.duplicates, 'row')} with the features of an earlier one.")
    if report.conflicts:
        show(f"Conflicts: {report.conflicts:,} rows whose features also occur under another label.")
    for line in column_notes(report.columns):
        show(line)


def _show_model(report: "ModelReport") -> None:
    origin = report.origin
    trained = f" of {origin.target!r}, trained on {origin.format} data" if origin.format else ""
    show(f"A model with {len(report.classes)} classes{trained}")
    show(f"SHA-256 {report.sha256}")
    show_classes(report.classes)
    show_columns(report.columns, every=len(report.columns.kinds) <= _MOST_COLUMNS_LISTED)
    if report.traces:
        forms = [(name, _in_words(form)) for name, each in report.traces.items() for form in each]
        show_table(["Calls", "New traces are reduced to"], forms, prose=True)
    if origin.label_map:
        renamed = [(old, new or "(left out)") for old, new in origin.label_map.items()]
        show_table(["Label", "Renamed to"], renamed, prose=True)
    settings = [(name, json.dumps(value)) for name, value in report.settings.items()]
    show_table(["Setting", "Value"], settings, prose=True)
    tell_notes(report.notes)


def _in_words(form: "TraceForm") -> str:
    length = f"at most {counted(form.length, 'call')}"
    if form.each_once:
        return f"each call once, {length}"
    return f"no call twice in a row, {length}" if form.no_repeats else length
