from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from qtriage.cli.options import ColumnOptions, DataArgument, ReadingOptions
from qtriage.cli.specification import SpecificationOptions
from qtriage.cli.startup import start_engine, without_scikit_learn
from qtriage.cli.tables import column_notes, show_classes, show_columns
from qtriage.cli.terminal import progress_bar, show, tell_notes


@without_scikit_learn()
def train(
    data: DataArgument,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="The folder to save it in.")
    ],
    reading: ReadingOptions,
    choice: ColumnOptions,
    specification: SpecificationOptions,
    replace: Annotated[
        bool, typer.Option("--replace", help="Discard a model that forget or add has changed.")
    ] = False,
) -> None:
    """Train a model on labelled data.

    Ids, addresses, times and other labels are left out, each with its reason.

    Example: `qtriage train flows.csv --target attack -o model`
    """
    from qtriage.cores import count_jobs
    from qtriage.data.all_rows import read_all_rows
    from qtriage.data.columns import report_columns
    from qtriage.data.conversations import (
        conversation_numbers,
        conversations_by_class,
        handful_notes,
    )
    from qtriage.data.reservoir import read_within_budget
    from qtriage.data.spill import Spill
    from qtriage.forgetting.folder import Folder
    from qtriage.pipeline.fitting import fit
    from qtriage.schema.conform import conform_counting
    from qtriage.schema.inference import Inferred
    from qtriage.schema.labels import class_counts
    from qtriage.workers import warm_up

    learner, sharding, folder = specification.learner, specification.sharding, Folder(output)
    folder.check_usable(replace)
    if sharding:
        warm_up(min(sharding.shards, count_jobs(learner.jobs)), "qtriage.models.sharded.worker")
    # Rows that do not fit in memory wait on the disk that is to hold them.
    nearest = next(path for path in (output, *output.absolute().parents) if path.is_dir())
    with closing(Spill(nearest)) as spill:
        with progress_bar("Reading"):
            if sharding:  # A store keeps every row.
                table, batches = read_all_rows(data, reading, choice, spill)
            else:
                table = read_within_budget(data, reading, choice, learner.max_rows, learner.seed)
                batches = None
        with progress_bar("Training") as progress:
            if not sharding:  # Shards leave JAX to the workers.
                start_engine()
            trained = fit(specification, table, progress, batches=batches)
            notes = [*table.notes, *trained.model.notes]
            if folder.has_store():
                notes.append(f"Purged the rows of the model that was in {output}.")
            trained.save(output, replace)
    if sharding:
        notes.append(f"The training rows are kept in {folder.store}, for forget, add and audit.")
    if batches:
        notes.append(f"Cells and conversations were counted on {table.cells.height:,} of the rows.")
    schema, classes = trained.model.schema, class_counts(table.labels, table.weights)
    inferred = trained.inferred or Inferred(
        schema, *conform_counting(table.cells, schema, table.separator)
    )
    columns = report_columns(inferred, table.labels)
    show(f"Trained on {sum(classes.values()):,} rows ({table.format}) to predict {table.target!r}.")
    conversations = conversations_by_class(table.labels, conversation_numbers(table))
    show_classes(classes, conversations)
    show_columns(columns)
    show()
    tell_notes([*notes, *column_notes(columns), *handful_notes(conversations)])
    show(f"Saved the model in {output}")
