"""A store's receipts in order: the chain that they form, and what they say is forgotten."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256

import msgspec
import polars as pl

from qtriage.errors import ModelError
from qtriage.forgetting.receipts import Receipt

_LOG = {
    "change": pl.Int64,
    "time": pl.String,
    "action": pl.String,
    "rows": pl.Int64,
    "replaced": pl.Int64,
    "shards_retrained": pl.Int64,
    "reason": pl.String,
    "model_before": pl.String,
    "model_after": pl.String,
    "receipt": pl.String,
    "receipt_sha256": pl.String,
}


@dataclass
class History:
    """Nothing is read before it is needed: most changes need no earlier receipt."""

    read: Callable[[], dict[str, bytes]]

    @cached_property
    def files(self) -> dict[str, bytes]:
        """By name, oldest first."""
        return self.read()

    @cached_property
    def receipts(self) -> dict[str, Receipt]:
        return {name: decoded(name, data) for name, data in self.files.items()}

    @cached_property
    def forgotten(self) -> dict[str, str]:
        """For each salted hash that is forgotten now, the receipt of its erasure."""
        forgotten: dict[str, str] = {}
        readmitted: dict[str, str] = {}
        for name, receipt in self.receipts.items():
            if receipt.action == "forget":
                forgotten |= dict.fromkeys(receipt.id_hashes + receipt.group_hashes, name)
            elif receipt.action == "add":
                hashes = receipt.readmitted_hashes if receipt.previous else receipt.id_hashes
                readmitted = {each: forgotten.pop(each) for each in hashes if each in forgotten}
            else:
                forgotten = readmitted | forgotten
        return forgotten

    @property
    def began_in_format_1(self) -> bool:
        return any(receipt.previous is None for receipt in self.receipts.values())

    @cached_property
    def links(self) -> list[str]:
        """What each receipt must give as `previous`, and last what the next one must.

        The first link is the hash of nothing. Receipts of release 0.1.0 have no `previous`, so
        the link after them is the hash of all of them, end to end.
        """
        digest = sha256()
        links = [digest.hexdigest()]
        for name, data in self.files.items():
            if self.receipts[name].previous:
                digest = sha256()
            digest.update(data)
            links.append(digest.hexdigest())
        return links

    def log(self) -> pl.DataFrame:
        rows = [
            msgspec.structs.asdict(receipt)
            | {
                "change": number,
                "shards_retrained": len(receipt.retrained),
                "receipt": name,
                "receipt_sha256": sha256(self.files[name]).hexdigest(),
            }
            for number, (name, receipt) in enumerate(self.receipts.items(), 1)
        ]
        return pl.DataFrame({column: [row[column] for row in rows] for column in _LOG}, _LOG)


def encoded(receipt: Receipt) -> bytes:
    return msgspec.json.format(msgspec.json.encode(receipt))


def decoded(name: str, data: bytes) -> Receipt:
    try:
        return msgspec.json.decode(data, type=Receipt)
    except msgspec.DecodeError as error:
        message = f"The receipt {name} is damaged, so the forgotten ids are unknown."
        raise ModelError(message) from error
