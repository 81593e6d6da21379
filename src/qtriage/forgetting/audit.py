"""Checking a model against its rows, its rows against its receipts, and a list against both."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import UTC, datetime
from hashlib import sha256
from itertools import pairwise
from typing import Any, Literal

import numpy as np
import polars as pl
from msgspec import Struct

from qtriage.data.spill import Spill, frame_rows
from qtriage.display import Block, Displayed, Grid
from qtriage.errors import DataError, ModelError
from qtriage.forgetting.building import Build
from qtriage.forgetting.cache import Cache
from qtriage.forgetting.erasing import distinct
from qtriage.forgetting.finding import Finder
from qtriage.forgetting.history import History
from qtriage.forgetting.id_lists import IdList, Listed, ids_in
from qtriage.forgetting.plan import first_plan
from qtriage.forgetting.rows import ID, IDENTITY, StoredRows, as_table, identified
from qtriage.forgetting.snapshot import Snapshot
from qtriage.forgetting.store import Store
from qtriage.models.file import to_bytes
from qtriage.progress import Progress
from qtriage.toolchain import Toolchain, differences
from qtriage.wording import counted
from qtriage.workers import toolchain

LIMITS = (
    "Only this folder was examined: not backups, exports, data files or running processes.",
    "Receipts are not signed. A whole folder that is put back with its old receipts, or a history "
    "that is written anew, passes. Compare the last receipt's SHA-256 with one kept elsewhere.",
    "Times are those of the clock of the machine that made each change.",
    "The same content under another id, or a near-duplicate, is not detected.",
)
_MOST_LISTED = 200


class Finding(Struct, frozen=True):
    """What the folder says of one listed id or group."""

    name: str
    status: Literal["present", "erased", "no record"]
    erased: str | None = None
    """The time of the erasure. A name that is present and has one has come back."""
    receipt: str | None = None
    reason: str | None = None


class Audit(Displayed, Struct, frozen=True, kw_only=True):
    """What an audit found. With ids that must be absent, its ``tables`` has ``"listed"``.

    Attributes
    ----------
    passed : bool
        Whether the bytes are equal, the history is sound, and nothing listed is present.
    time : str
        When it was made, in UTC.
    equal : bool
        Whether the model is, byte for byte, what its stored rows give.
    rows : int
        How many rows are stored.
    model, retrained : str or None
        The SHA-256 of the model file, and of the one that the stored rows give.
    set_up : dict
        The libraries and the processor of this audit.
    set_up_differences : list of str
        How those differ from the last training's. With any, equal bytes cannot be expected.
    problems : list of str
        What is wrong with the history, or with what is stored against it.
    notes, limits : sequence of str
        What it could not check in this folder, and what no audit shows.
    listed : list
        For each ``name`` that must be absent, its ``status``: ``"present"``, ``"erased"`` or
        ``"no record"``.
    changes : list of dict
        The rows of ``log``.
    """

    passed: bool
    time: str
    equal: bool
    rows: int
    model: str | None
    retrained: str | None
    set_up: Toolchain
    set_up_differences: list[str]
    problems: list[str]
    notes: list[str]
    listed: list[Finding]
    changes: list[dict[str, Any]]
    limits: tuple[str, ...] = LIMITS

    @property
    def present(self) -> list[str]:
        return [finding.name for finding in self.listed if finding.status == "present"]

    def blocks(self) -> Iterator[Block]:
        given = f"what its {counted(self.rows, 'stored row')} give"
        if self.equal:
            yield f"The model is, byte for byte, {given} (SHA-256 {self.model})."
        else:
            yield f"The model is not {given}: SHA-256 {self.model} against {self.retrained}."
        yield from (f"Problem: {problem}" for problem in self.problems)
        if self.changes and not self.problems:
            last = self.changes[-1]["receipt_sha256"]
            yield (
                f"Its history of {counted(len(self.changes), 'change')} is whole, and nothing "
                f"forgotten is stored (last receipt: SHA-256 {last})."
            )
        if not self.listed:
            return
        counts = Counter(finding.status for finding in self.listed)
        yield (
            f"Of the {len(self.listed):,} listed: {counts['present']:,} present, "
            f"{counts['erased']:,} erased, {counts['no record']:,} with no record."
        )
        ordered = sorted(self.listed, key=lambda finding: finding.status != "present")
        header = ["Id or group", "Status", "Erased at", "Reason"]
        rows = [(each.name, each.status, each.erased or "", each.reason or "") for each in ordered]
        yield Grid("listed", header, rows, shown=False)
        yield Grid(None, header, rows[:_MOST_LISTED])
        if more := len(rows[_MOST_LISTED:]):
            yield f"And {more:,} more, which --json lists."

    def shown_notes(self) -> list[str]:
        return [*(self.limits if self.listed else ()), *self.notes]


def audit(
    store: Store, absent: Sequence[pl.Series | IdList] = (), progress: Progress | None = None
) -> Audit:
    with closing(Spill()) as spill:
        return _audit(store, absent, progress, spill if store.folder else None)


def _audit(
    store: Store,
    absent: Sequence[pl.Series | IdList],
    progress: Progress | None,
    spill: Spill | None,
) -> Audit:
    with store.opened(writing=False) as snapshot:
        own, contents, history = snapshot.rows(), snapshot.contents, store.history(snapshot)
        claimed = store.model_on_disk() if store.folder else snapshot.model_hash
        try:
            problems = _chain_problems(snapshot, history, claimed)
        except ModelError as error:
            problems, history = [str(error)], History(dict)
        finder = Finder(rows := snapshot.and_replaced(own), contents, history)
        problems += _forgotten_rows(finder, _identified_again(rows, snapshot))
        if store.folder and any(store.folder.unsettled()):
            problems.append(
                "An interrupted change has left old files, and the folder is read-only."
            )
        listed = _findings(finder, absent)
        batches, specification = _identified_again(own, snapshot), snapshot.specification
        planned = first_plan(batches, specification, contents.layout, Cache(spill=spill))
    model = Build(planned, specification).model(progress)
    retrained = sha256(to_bytes(model)).hexdigest()
    present = any(finding.status == "present" for finding in listed)
    return Audit(
        passed=claimed == retrained and not problems and not present,
        time=datetime.now(UTC).isoformat(timespec="seconds"),
        equal=claimed == retrained,
        rows=len(own.index),
        model=claimed,
        retrained=retrained,
        set_up=toolchain(),
        set_up_differences=differences(contents.toolchain, toolchain()),
        problems=problems,
        notes=_notes(history),
        listed=listed,
        changes=history.log().to_dicts(),
    )


def _identified_again(rows: StoredRows, snapshot: Snapshot) -> Iterator[pl.DataFrame]:
    """Only a row without an id keeps its identity, which is also of cells that are not stored."""
    layout, count, step = snapshot.contents.layout, len(rows.index), frame_rows(rows.header.width)
    for start in range(0, count, step):
        stored = rows.take(np.arange(start, min(start + step, count)))
        if layout.has_ids:
            again = identified(as_table(stored, layout), layout)[IDENTITY]
            stored = stored.with_columns(again.zip_with(stored[ID].is_not_null(), stored[IDENTITY]))
        yield stored


def _chain_problems(snapshot: Snapshot, history: History, model: str | None) -> list[str]:
    problems, chained = [], False
    for (name, receipt), link in zip(history.receipts.items(), history.links, strict=False):
        chained |= receipt.previous is not None
        if chained and receipt.previous != link:
            problems.append(f"The chain breaks at {name}: the receipt before it is not as it was.")
    known = len(history.receipts) - len(snapshot.strays)
    if snapshot.head not in (None, history.links[known]):
        problems.append("The store's last receipt is not as it was written.")
    if snapshot.strays:
        problems.append(
            f"The store lacks {counted(len(snapshot.strays), 'change')} that the receipts record, "
            "as if an older copy had been put back."
        )
    if history.receipts and list(history.receipts.values())[-1].model_after != model:
        problems.append("The model is not the one that the last receipt names.")
    return problems


def _forgotten_rows(finder: Finder, batches: Iterator[pl.DataFrame]) -> list[str]:
    rows = 0
    for stored in batches if finder.history.forgotten else ():
        found = finder.forgotten(finder.row_keys(stored) + finder.row_group_keys(stored))
        rows += len({place for place, _ in found})
    return [f"The store holds {counted(rows, 'row')} that had been forgotten."] if rows else []


def _notes(history: History) -> list[str]:
    notes = [
        f"The change of {later.time} began from another model than the one before it had left."
        for earlier, later in pairwise(history.receipts.values())
        if later.model_before != earlier.model_after
    ]
    if history.began_in_format_1:
        notes.append(
            "Receipts of qtriage 0.1.0 name no groups, and are chained only by the next change."
        )
    return notes


def _findings(finder: Finder, absent: Sequence[pl.Series | IdList]) -> list[Finding]:
    layout = finder.contents.layout
    if absent and not (layout.has_ids or layout.group or finder.names):
        raise DataError("This model has neither ids nor groups, so none can be shown to be absent.")
    findings = []
    for given in absent:
        listed = ids_in(given, finder, True) if isinstance(given, IdList) else Listed(given)
        findings += _looked_up(finder, listed._replace(values=distinct([listed.values])))
    if absent and not findings:
        raise DataError("The list names no id or group.")
    return findings


def _looked_up(finder: Finder, listed: Listed) -> list[Finding]:
    """A header tells ids from groups only for a name that the model knows as such."""
    names = as_ids = as_groups = listed.values
    if listed.are_ids:
        as_groups = names.set(pl.Series(finder.knows(names)), None)
    elif listed.are_groups:
        as_ids = names.set(
            finder.erasures(finder.group_keys(names), len(names)).is_not_null(), None
        )
    present = finder.find(as_ids).stored(len(names))
    present |= finder.find_groups(as_groups).stored(len(names))
    keys = finder.group_keys(as_groups) + finder.id_keys(as_ids)
    findings = []
    for name, stored, file in zip(names, present, finder.erasures(keys, len(names)), strict=True):
        if file is None:
            findings.append(Finding(name, "present" if stored else "no record"))
        else:
            receipt = finder.history.receipts[file]
            status: Literal["present", "erased"] = "present" if stored else "erased"
            findings.append(Finding(name, status, receipt.time, file, receipt.reason))
    return findings
