"""The record of a change. It names rows only by salted hashes."""

from hashlib import blake2b
from typing import Literal

import numpy as np
from msgspec import Struct


class Retrained(Struct, frozen=True):
    """The stages of one shard that a change trains again. Both count from 0."""

    shard: int
    stages: list[int]


class Receipt(Struct, frozen=True):
    time: str
    """In UTC, as ISO 8601."""
    action: Literal["forget", "add"]
    rows: int
    """How many were forgotten or added."""
    id_hashes: list[str]
    retrained: list[Retrained]
    model_before: str | None
    """The SHA-256 of the model file; None for a model that cannot be saved."""
    model_after: str | None
    """None in a dry run."""
    replaced: int = 0
    """Of stored rows, how many gave way to added ones with the same id and features."""


def salted(identities: np.ndarray, salt: str) -> list[str]:
    data, key = identities.astype("<u8").tobytes(), bytes.fromhex(salt)
    starts = range(0, len(data), 8)
    return [blake2b(data[at : at + 8], key=key, digest_size=16).hexdigest() for at in starts]
