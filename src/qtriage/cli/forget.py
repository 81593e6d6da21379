"""The commands of a sharded model: forget, add and audit."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qtriage.cli.options import (
    ClusterOption,
    DataArgument,
    JobsOption,
    JsonOption,
    ModelArgument,
    ReadingOptions,
    option,
)
from qtriage.cli.terminal import progress_bar, show, show_json, tell, tell_notes
from qtriage.wording import counted, listed

if TYPE_CHECKING:
    from qtriage.forgetting.changes import Change
    from qtriage.forgetting.store import Store

_ROWS = "Rows"
_DIFFERENT, _INCONCLUSIVE = 1, 5

DryRunOption = Annotated[
    bool, typer.Option("--dry-run", help="Tell what would be retrained, and change nothing.")
]


def forget(
    model: ModelArgument,
    reading: ReadingOptions,
    ids: Annotated[
        Path | None, option(_ROWS, "FILE", "One id a line; `-` is standard input.")
    ] = None,
    rows: Annotated[
        Path | None, option(_ROWS, "FILE", "The rows themselves, labels included.")
    ] = None,
    group: Annotated[
        list[str] | None, option(_ROWS, "VALUE", "A value of the --shard-by column. Repeatable.")
    ] = None,
    duplicates: Annotated[
        bool, option(_ROWS, None, "Also the rows with the same features.", "--duplicates")
    ] = False,
    dry_run: DryRunOption = False,
    jobs: JobsOption = None,
    cluster: ClusterOption = None,
    as_json: JsonOption = False,
) -> None:
    """Erase rows from a model that was trained with `--shards`.

    The model becomes, byte for byte, what `train` gives without those rows.

    Example: `qtriage forget model --ids hashes.txt`
    """
    store = _store(model, jobs, dry_run)
    from qtriage.forgetting.changes import forget
    from qtriage.forgetting.from_files import request_in

    request = request_in(store, ids, rows, group or [], reading)._replace(duplicates=duplicates)
    with progress_bar("Forgetting") as progress:
        change = forget(store, request, dry_run, progress)
    _report(change, as_json)
    if left := change.duplicates:
        named = list(dict.fromkeys(filter(None, left)))
        how = f"Forget the ids {listed(named)} (--json lists all)" if named else "Add --duplicates"
        others = counted(len(left), "other row")
        tell(f"Note: The forgotten features are also those of {others}. {how} to erase them too.")


def add(
    model: ModelArgument,
    data: DataArgument,
    reading: ReadingOptions,
    allow_forgotten: Annotated[
        bool, option(_ROWS, None, "Accept ids that were forgotten.", "--allow-forgotten")
    ] = False,
    dry_run: DryRunOption = False,
    jobs: JobsOption = None,
    cluster: ClusterOption = None,
    as_json: JsonOption = False,
) -> None:
    """Teach new rows or corrected labels to a model that was trained with `--shards`.

    A row with the id and the features of a stored one replaces it.

    Example: `qtriage add model this-week.csv`
    """
    store = _store(model, jobs, dry_run)
    from qtriage.forgetting.changes import add
    from qtriage.forgetting.from_files import read_like

    with progress_bar("Adding") as progress:
        change = add(store, read_like(store, data, reading), allow_forgotten, dry_run, progress)
    _report(change, as_json)


def audit(
    model: ModelArgument,
    jobs: JobsOption = None,
    cluster: ClusterOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train a sharded model again from its stored rows, and compare the bytes.

    The exit code is 0 if they are equal, 1 if not, and 5 if the libraries or the processor have
    changed, so that equal bytes cannot be expected.
    """
    store = _store(model, jobs)
    from qtriage.forgetting.audit import audit

    with progress_bar("Retraining") as progress:
        found = audit(store, progress)
    given = f"what its {counted(found.rows, 'stored row')} give"
    if as_json:
        show_json(found)
    elif found.equal:
        show(f"The model is, byte for byte, {given} (SHA-256 {found.model}).")
    else:
        show(f"The model is not {given}: SHA-256 {found.model} against {found.retrained}.")
    if changed := "; ".join(found.set_up_differences):
        tell(f"Note: The set-up differs ({changed}), so equal bytes cannot be expected.")
    if not found.equal:
        raise typer.Exit(_INCONCLUSIVE if changed else _DIFFERENT)


def _store(model: Path, jobs: int | None, dry_run: bool = False) -> "Store":
    """A worker starts first of all: it takes longer than everything else before training."""
    from qtriage.workers import count_jobs, warm_up

    count_jobs(jobs)
    warm_up(0 if dry_run else 1)
    from qtriage.forgetting.store import Store

    return Store.at(model, jobs)


def _report(change: "Change", as_json: bool) -> None:
    receipt, done = change.receipt, change.receipt.model_after is not None
    tell_notes(change.notes)
    if as_json:
        show_json(receipt, {"duplicates": change.duplicates})
        return
    did = (
        {"forget": "Forgot", "add": "Added"}[receipt.action] if done else f"Would {receipt.action}"
    )
    replaced = f", in place of {receipt.replaced:,} stored" if receipt.replaced else ""
    show(f"{did} {counted(receipt.rows, 'row')}{replaced}.")
    shards = [
        f"{work.shard} (from slice {work.stages[0]})" if work.stages[0] else str(work.shard)
        for work in receipt.retrained
    ]
    verb = "Retrained" if done else "Would retrain"
    show(f"{verb} {counted(len(shards), 'shard')}: {', '.join(shards) or 'none'}.")
    if done:
        show(f"The model's SHA-256 is now {receipt.model_after}.")
