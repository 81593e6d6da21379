"""The record of a change. It names rows only by salted hashes."""

from collections.abc import Iterator
from hashlib import blake2b
from typing import Literal

import numpy as np
from msgspec import Struct

from qtriage.display import Block, Displayed, Grid
from qtriage.wording import counted

Action = Literal["forget", "add", "undo"]

_VERBS = {
    "forget": ("Forgot", "Would forget"),
    "add": ("Added", "Would add"),
    "undo": ("Took back", "Would take back"),
}


class Retrained(Struct, frozen=True):
    """The stages of one shard that a change trains again. Both count from 0."""

    shard: int
    stages: list[int]


class Check(Struct, frozen=True):
    """The models from before and after an `add`, scored on the same labelled rows."""

    rows: int
    macro_f1_before: float
    macro_f1_after: float
    p: float
    """The chance of so large a fall between two models that are equally good."""
    worse: bool


class Receipt(Displayed, Struct, frozen=True):
    """The record of a ``forget``, an ``add`` or an ``undo``. It names rows only by salted hashes.

    Attributes
    ----------
    time : str
        When it was made, in UTC, as ISO 8601.
    action : {"forget", "add", "undo"}
        What was done.
    rows : int
        How many were forgotten, added or taken back.
    id_hashes, group_hashes : list of str
        The ids and the groups that it concerns.
    retrained : list
        Each ``shard`` that was trained again, with its ``stages``. Both count from 0.
    model_before, model_after : str or None
        The SHA-256 of the model file. Both are None for a model that cannot be saved, and the
        second in a dry run.
    replaced : int
        How many stored rows gave way to added ones or, in an undo, came back.
    reason : str or None
        The reason that was given.
    readmitted_hashes : list of str
        The forgotten ids and groups that an ``add`` was allowed to bring back.
    forgotten_before : int
        How many of the names in the request were passed over, as an earlier one had erased them.
    missing : int
        How many were passed over, as the model has no record of them.
    check : Check or None
        For an ``add`` with a check, its ``rows``, ``macro_f1_before`` and ``macro_f1_after``.
    previous : str or None
        The SHA-256 of the receipt before. None in a receipt of release 0.1.0.
    """

    time: str
    action: Action
    rows: int
    id_hashes: list[str]
    retrained: list[Retrained]
    model_before: str | None
    model_after: str | None
    replaced: int = 0
    reason: str | None = None
    group_hashes: list[str] = []
    readmitted_hashes: list[str] = []
    forgotten_before: int = 0
    missing: int = 0
    check: Check | None = None
    previous: str | None = None

    def blocks(self, dry_run: bool | None = None) -> Iterator[Block]:
        if dry_run is None:
            dry_run = self.model_after is None and self.previous is None
        yield f"{_VERBS[self.action][dry_run]} {counted(self.rows, 'row')}{self._replaced()}."
        if self.forgotten_before:
            yield f"Passed over {self.forgotten_before:,} that had been forgotten before."
        if self.missing:
            yield f"Passed over {self.missing:,} that the model has no record of."
        if check := self.check:
            yield (
                f"On {counted(check.rows, 'row')} to check with, macro-F1 goes from "
                f"{check.macro_f1_before:.3f} to {check.macro_f1_after:.3f}."
            )
        stages = [(work.shard, work.stages[0]) for work in self.retrained]
        yield Grid("retrained", ["Shard", "From slice"], stages, shown=False)
        if self.model_after == self.model_before and not (self.previous or stages):
            yield "Nothing was changed."
            return
        shards = [f"{shard} (from slice {at})" if at else str(shard) for shard, at in stages]
        verb = "Would retrain" if dry_run else "Retrained"
        yield f"{verb} {counted(len(shards), 'shard')}: {', '.join(shards) or 'none'}."
        if self.model_after:
            yield f"The model's SHA-256 is now {self.model_after}."

    def _replaced(self) -> str:
        if not self.replaced:
            return ""
        if self.action == "undo":
            return f", for {self.replaced:,} that had been replaced"
        return f", in place of {self.replaced:,} stored"


def salted(identities: np.ndarray, salt: str) -> list[str]:
    data, key = identities.astype("<u8").tobytes(), bytes.fromhex(salt)
    starts = range(0, len(data), 8)
    return [blake2b(data[at : at + 8], key=key, digest_size=16).hexdigest() for at in starts]
