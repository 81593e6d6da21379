"""The commands that change a sharded model: forget, add and undo."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qtriage.cli.options import (
    ClusterOption,
    JobsOption,
    JsonOption,
    ModelArgument,
    ReadingOptions,
    option,
)
from qtriage.cli.tables import show_blocks
from qtriage.cli.terminal import progress_bar, show_json, tell, tell_notes
from qtriage.errors import SettingsError
from qtriage.wording import counted, listed

if TYPE_CHECKING:
    from qtriage.forgetting.changes import Change
    from qtriage.forgetting.store import Store

_ROWS = "Rows"

DryRunOption = Annotated[
    bool, typer.Option("--dry-run", help="Tell what would be retrained, and change nothing.")
]
ReasonOption = Annotated[
    str | None, typer.Option(metavar="TEXT", help="For the receipt, such as a ticket's number.")
]
IgnoreMissingOption = Annotated[
    bool, option(_ROWS, None, "Pass over what was never trained on.", "--ignore-missing")
]


def forget(
    model: ModelArgument,
    reading: ReadingOptions,
    ids: Annotated[
        list[Path] | None,
        option(_ROWS, "FILE", "A list or table of ids; `-` is standard input. Repeatable."),
    ] = None,
    rows: Annotated[
        list[Path] | None,
        option(_ROWS, "FILE", "The rows themselves, labels included. Repeatable."),
    ] = None,
    group: Annotated[
        list[str] | None, option(_ROWS, "VALUE", "A value of the --shard-by column. Repeatable.")
    ] = None,
    duplicates: Annotated[
        bool, option(_ROWS, None, "Also the rows with the same features.", "--duplicates")
    ] = False,
    ignore_missing: IgnoreMissingOption = False,
    reason: ReasonOption = None,
    dry_run: DryRunOption = False,
    jobs: JobsOption = None,
    cluster: ClusterOption = None,
    as_json: JsonOption = False,
) -> None:
    """Erase rows from a model that was trained with `--shards`.

    The model becomes, byte for byte, what `train` gives without those rows.

    Example: `qtriage forget model --ids hashes.txt --reason "ticket 4711"`
    """
    store = open_store(model, jobs, dry_run)
    from qtriage.forgetting.changes import Terms
    from qtriage.forgetting.erasing import forget
    from qtriage.forgetting.from_files import request_in

    request = request_in(store, ids or [], rows or [], group or [], reading)
    with progress_bar("Forgetting") as progress:
        terms = Terms(dry_run, reason, ignore_missing, progress=progress)
        change = forget(store, request._replace(duplicates=duplicates), terms)
    _report(change, dry_run, as_json)
    if left := change.duplicates:
        named = list(dict.fromkeys(filter(None, left)))
        how = f"Forget the ids {listed(named)} (--json lists all)" if named else "Add --duplicates"
        others = counted(len(left), "other row")
        tell(f"Note: The forgotten features are also those of {others}. {how} to erase them too.")


def add(
    model: ModelArgument,
    reading: ReadingOptions,
    data: Annotated[
        list[Path] | None,
        typer.Argument(metavar="DATA", help="New rows. Without any, --labels corrects old ones."),
    ] = None,
    check: Annotated[
        Path | None,
        option(_ROWS, "FILE", "Labelled rows, on which the new model must not be worse."),
    ] = None,
    allow_forgotten: Annotated[
        bool, option(_ROWS, None, "Accept ids and groups that were forgotten.", "--allow-forgotten")
    ] = False,
    ignore_missing: IgnoreMissingOption = False,
    reason: ReasonOption = None,
    dry_run: DryRunOption = False,
    jobs: JobsOption = None,
    cluster: ClusterOption = None,
    as_json: JsonOption = False,
) -> None:
    """Teach new rows or corrected labels to a model that was trained with `--shards`.

    A row with the id and the features of a stored one replaces it. `--labels FILE` without DATA
    corrects stored rows by their ids.

    Example: `qtriage add model this-week.csv --check held-out.csv`
    """
    if not (data or reading.labels):
        raise SettingsError("Give the rows to add, or --labels FILE with ids and new labels.")
    if data and ignore_missing:
        raise SettingsError(
            "--ignore-missing is for --labels without DATA: new rows are not missed."
        )
    store = open_store(model, jobs, dry_run and not check)
    from qtriage.evaluation.regression import check_update
    from qtriage.forgetting import updating
    from qtriage.forgetting.changes import Terms
    from qtriage.forgetting.from_files import corrections_in, read_like, read_to_check

    terms = Terms(dry_run, reason, ignore_missing)
    if check:
        held_out = read_to_check(store, check, replace(reading, labels=None))
        terms = terms._replace(check=partial(check_update, held_out))
    with progress_bar("Adding") as progress:
        terms = terms._replace(progress=progress)
        if data:
            change = updating.add(store, read_like(store, data, reading), terms, allow_forgotten)
        else:
            change = updating.correct(store, corrections_in(store, reading), terms)
    _report(change, dry_run, as_json)


def undo(
    model: ModelArgument,
    reason: ReasonOption = None,
    dry_run: DryRunOption = False,
    jobs: JobsOption = None,
    cluster: ClusterOption = None,
    as_json: JsonOption = False,
) -> None:
    """Take back the last `add`, and bring back the rows that it replaced.

    A row that has been forgotten since stays forgotten.
    """
    store = open_store(model, jobs, dry_run)
    from qtriage.forgetting.changes import Terms
    from qtriage.forgetting.updating import undo

    with progress_bar("Undoing") as progress:
        change = undo(store, Terms(dry_run, reason, progress=progress))
    _report(change, dry_run, as_json)


def open_store(model: Path, jobs: int | None, dry_run: bool = False) -> "Store":
    """A worker starts first of all: it takes longer than everything else before training."""
    from qtriage.workers import warm_up

    warm_up(0 if dry_run else 1, "qtriage.models.sharded.worker")
    from qtriage.forgetting.store import Store

    return Store.at(model, jobs)


def _report(change: "Change", dry_run: bool, as_json: bool) -> None:
    receipt = change.receipt
    tell_notes(change.notes)
    if as_json:
        show_json(receipt, {"duplicates": change.duplicates})
        return
    show_blocks(receipt.blocks(dry_run))
