"""What every change does: plan, retrain what is stale, write a receipt, and commit."""

import secrets
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from hashlib import sha256
from typing import NamedTuple

import numpy as np
import polars as pl
from msgspec.structs import replace

from qtriage.data.examples import Label
from qtriage.decision.point import OperatingPoint, class_number
from qtriage.encoders.hashing import hash_rows
from qtriage.errors import DataError, QtriageError, SettingsError
from qtriage.forgetting.building import Build
from qtriage.forgetting.history import encoded
from qtriage.forgetting.layout import Layout
from qtriage.forgetting.plan import make_plan
from qtriage.forgetting.receipts import Action, Check, Receipt, salted
from qtriage.forgetting.rows import StoredRows, renamed_under
from qtriage.forgetting.snapshot import LastAdd, Snapshot, finish_build
from qtriage.forgetting.store import Store
from qtriage.models.model import Model
from qtriage.progress import Progress
from qtriage.readers import Table
from qtriage.schema.conform import conform
from qtriage.toolchain import differences
from qtriage.workers import toolchain


class Change(NamedTuple):
    receipt: Receipt
    model: Model | None
    """None where nothing was committed, as in a dry run."""
    notes: list[str]
    duplicates: Sequence[str | None] = ()
    """The ids of the rows that remain with the same features as a forgotten one."""


class Terms(NamedTuple):
    """How a change is to be made."""

    dry_run: bool = False
    reason: str | None = None
    ignore_missing: bool = False
    check: Callable[[Model, Model], Check] | None = None
    """Compares the old model with the new one, before that is committed."""
    progress: Progress | None = None


class Edit(NamedTuple):
    rows: StoredRows
    kept: np.ndarray
    """For each row, whether the new model has it."""
    layout: Layout
    last_add: LastAdd | None


def new_receipt(before: Snapshot, action: Action, rows: int, hashes: np.ndarray) -> Receipt:
    """As it is for a change that leaves the model as it was."""
    return Receipt(
        time=datetime.now(UTC).isoformat(timespec="seconds"),
        action=action,
        rows=rows,
        id_hashes=salted_once(before, hashes),
        retrained=[],
        model_before=before.model_hash,
        model_after=before.model_hash,
    )


def salted_once(before: Snapshot, hashes: np.ndarray) -> list[str]:
    return sorted(salted(pl.Series(hashes).unique().to_numpy(), before.contents.salt))


def apply(store: Store, before: Snapshot, edit: Edit, receipt: Receipt, terms: Terms) -> Change:
    store.check_model_file(before)
    old, specification = before.contents, before.specification
    try:
        planned = make_plan(edit.rows, edit.kept, specification, edit.layout)
        if len(planned.plan.classes) == 1 < len(old.plan.classes) and receipt.action != "undo":
            raise DataError(f"It would leave one class, {planned.plan.classes[0]!r}.")
    except (DataError, SettingsError) as error:
        raise type(error)(
            f"Nothing was changed: no model could be trained after it. {error}"
        ) from error
    causes = planned.plan.differences(old.plan) + differences(old.toolchain, toolchain())
    notes = [f"Every shard changes: {'; '.join(causes[:5])}."] if causes else []
    if receipt.action == "forget":
        point, cuts = _within(specification.point, planned.plan.classes)
        specification, notes = replace(specification, point=point), notes + cuts
    if before.strays:
        notes.append("The folder was put back from a copy, and may hold forgotten rows. Audit it.")
    build = Build(planned, specification)
    receipt = replace(receipt, retrained=build.stale(), model_after=None, reason=terms.reason)
    if terms.dry_run and not terms.check:
        return Change(receipt, None, notes)
    after, model = finish_build(build, old.salt, terms.progress, edit.last_add)
    if terms.check:
        receipt = replace(receipt, check=_passed(terms.check(store.model(before), model)))
    if terms.dry_run:
        return Change(receipt, None, notes)
    head = before.head if before.head and not before.strays else store.history(before).links[-1]
    receipt = replace(receipt, model_after=after.model_hash, previous=head)
    name = f"receipt-{datetime.now(UTC):%Y%m%d%H%M%S%f}-{secrets.token_hex(16)}.json"
    file = encoded(receipt)
    after.receipts, after.head = before.receipts | {name: file}, sha256(file).hexdigest()
    store.commit(after)
    notes += filter(None, [specification.point.shortfall(model.policy)])
    if store.copies:
        notes.append(f"The copies in {', '.join(map(str, store.copies))} stay as they were.")
    return Change(receipt, model, notes)


def _passed(check: Check) -> Check:
    if check.worse:
        raise QtriageError(
            f"Nothing was changed: on the {check.rows:,} rows to check with, macro-F1 would fall "
            f"from {check.macro_f1_before:.3f} to {check.macro_f1_after:.3f}, beyond noise."
        )
    return check


def _within(point: OperatingPoint, classes: list[Label]) -> tuple[OperatingPoint, list[str]]:
    """Without the names of forgotten classes, which `train` would refuse too."""

    def remains(name: str) -> bool:
        return class_number(name, classes) is not None

    notes = []
    rows = {
        true: {verdict: cost for verdict, cost in row.items() if remains(verdict)}
        for true, row in (point.costs or {}).items()
        if remains(true)
    }
    costs = {true: row for true, row in rows.items() if row}
    if costs != {true: row for true, row in (point.costs or {}).items() if row}:
        point = replace(point, costs=costs or None)
        notes.append("The costs of a class that is gone have gone with it.")
    if point.benign is not None and not remains(point.benign):
        point = replace(point, benign=None, max_false_alarms=None)
        notes.append("The benign class is gone, and the false-alarm budget with it.")
    return point, notes


def renamed(
    before: Snapshot, rows: StoredRows, table: Table, layout: Layout
) -> tuple[Table, list[str]]:
    needed = [*before.contents.plan.schema.columns, *filter(None, [layout.group])]
    return renamed_under(rows.header, table, needed, layout)


def feature_hashes(before: Snapshot, cells: pl.DataFrame) -> np.ndarray:
    contents = before.contents
    return hash_rows(conform(cells, contents.plan.schema, contents.layout.separator))
