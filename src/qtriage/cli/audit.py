"""The commands that give evidence of a sharded model: audit and log."""

from pathlib import Path
from typing import Annotated

import typer

from qtriage.cli.forget import open_store
from qtriage.cli.options import ClusterOption, JobsOption, JsonOption, ModelArgument
from qtriage.cli.tables import show_blocks
from qtriage.cli.terminal import progress_bar, show, show_json, show_table, tell, tell_notes
from qtriage.errors import SettingsError

_FAILED, _INCONCLUSIVE = 1, 5
_DIGITS = 12


def audit(
    model: ModelArgument,
    absent: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Ids or groups that must not be in it. Repeatable."),
    ] = None,
    id: Annotated[
        str | None, typer.Option("--id", metavar="COLUMN", help="The column of --absent to go by.")
    ] = None,
    jobs: JobsOption = None,
    cluster: ClusterOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check a sharded model against its stored rows, and those against its receipts.

    It trains again and compares the bytes. The exit code is 0 if all is sound, and 1 if not. It is
    5 if only the bytes differ and so do the libraries or the processor.

    Example: `qtriage audit model --absent hashes.txt --json`
    """
    if id and not absent:
        raise SettingsError("--id names a column of --absent FILE.")
    store = open_store(model, jobs)
    from qtriage.forgetting.audit import audit
    from qtriage.forgetting.id_lists import read_id_lists

    with progress_bar("Retraining") as progress:
        found = audit(store, read_id_lists(absent or [], id), progress)
    if as_json:
        show_json(found)
    else:
        show_blocks(found.blocks())
    tell_notes(found.notes if as_json else found.shown_notes())
    changed = "; ".join(found.set_up_differences)
    if changed:
        tell(f"Note: The set-up differs ({changed}), so equal bytes cannot be expected.")
    if not found.passed:
        only_bytes = not (found.problems or found.present)
        raise typer.Exit(_INCONCLUSIVE if changed and only_bytes else _FAILED)


def log(model: ModelArgument, as_json: JsonOption = False) -> None:
    """List the changes to a sharded model, oldest first, from its receipts."""
    from qtriage.forgetting.store import Store

    changes = Store.at(model).log().to_dicts()
    if as_json:
        show_json({"changes": changes})
    elif not changes:
        show("The model has not been changed since it was trained.")
    else:
        counts = ["change", "time", "action", "rows", "replaced", "shards_retrained"]
        rows = [
            [*map(each.get, counts), (each["model_after"] or "")[:_DIGITS], each["reason"] or ""]
            for each in changes
        ]
        header = ["Change", "Time", "Action", "Rows", "Replaced", "Shards", "Model", "Reason"]
        show_table(header, rows)
