"""The record of a change. It names rows only by salted hashes."""

from hashlib import blake2b
from typing import Literal

import numpy as np
from msgspec import Struct

Action = Literal["forget", "add", "undo"]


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


class Receipt(Struct, frozen=True):
    time: str
    """In UTC, as ISO 8601."""
    action: Action
    rows: int
    """How many were forgotten, added or taken back."""
    id_hashes: list[str]
    retrained: list[Retrained]
    model_before: str | None
    """The SHA-256 of the model file; None for a model that cannot be saved."""
    model_after: str | None
    """None in a dry run."""
    replaced: int = 0
    """How many stored rows gave way to added ones or, in an undo, came back."""
    reason: str | None = None
    group_hashes: list[str] = []
    readmitted_hashes: list[str] = []
    """The forgotten ids and groups that an `add` was allowed to bring back."""
    forgotten_before: int = 0
    """How many of the names in the request were passed over, as an earlier one had erased them."""
    missing: int = 0
    """How many were passed over, as the model has no record of them."""
    check: Check | None = None
    previous: str | None = None
    """The SHA-256 of the receipt before. None in a receipt of release 0.1.0."""


def salted(identities: np.ndarray, salt: str) -> list[str]:
    data, key = identities.astype("<u8").tobytes(), bytes.fromhex(salt)
    starts = range(0, len(data), 8)
    return [blake2b(data[at : at + 8], key=key, digest_size=16).hexdigest() for at in starts]
