"""The commands that give evidence of a sharded model: audit and log."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qtriage.cli.forget import open_store
from qtriage.cli.options import ClusterOption, JobsOption, JsonOption, ModelArgument
from qtriage.cli.terminal import progress_bar, show, show_json, show_table, tell, tell_notes
from qtriage.errors import SettingsError
from qtriage.wording import counted

if TYPE_CHECKING:
    from qtriage.forgetting.audit import Audit

_FAILED, _INCONCLUSIVE = 1, 5
_MOST_LISTED = 200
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
    (show_json if as_json else _show_audit)(found)
    tell_notes(found.notes)
    changed = "; ".join(found.set_up_differences)
    if changed:
        tell(f"Note: The set-up differs ({changed}), so equal bytes cannot be expected.")
    if not found.passed:
        only_bytes = not (found.problems or found.present)
        raise typer.Exit(_INCONCLUSIVE if changed and only_bytes else _FAILED)


def _show_audit(found: "Audit") -> None:
    given = f"what its {counted(found.rows, 'stored row')} give"
    if found.equal:
        show(f"The model is, byte for byte, {given} (SHA-256 {found.model}).")
    else:
        show(f"The model is not {given}: SHA-256 {found.model} against {found.retrained}.")
    for problem in found.problems:
        show(f"Problem: {problem}")
    if found.changes and not found.problems:
        show(
            f"Its history of {counted(len(found.changes), 'change')} is whole, and nothing "
            f"forgotten is stored (last receipt: SHA-256 {found.changes[-1]['receipt_sha256']})."
        )
    if not found.listed:
        return
    counts = Counter(finding.status for finding in found.listed)
    show(
        f"Of the {len(found.listed):,} listed: {counts['present']:,} present, "
        f"{counts['erased']:,} erased, {counts['no record']:,} with no record."
    )
    first = sorted(found.listed, key=lambda finding: finding.status != "present")[:_MOST_LISTED]
    rows = [(each.name, each.status, each.erased or "", each.reason or "") for each in first]
    show_table(["Id or group", "Status", "Erased at", "Reason"], rows)
    if more := len(found.listed) - len(first):
        show(f"And {more:,} more, which --json lists.")
    tell_notes(found.limits)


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
