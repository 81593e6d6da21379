"""Training again from the stored rows, with no stored artifact, to check the model file."""

from hashlib import sha256

import numpy as np
from msgspec import Struct

from qtriage.forgetting.rows import ID, LABEL, WEIGHT
from qtriage.forgetting.store import Store
from qtriage.models.file import to_bytes
from qtriage.progress import Progress
from qtriage.readers import Table
from qtriage.toolchain import differences
from qtriage.workers import toolchain


class Audit(Struct, frozen=True):
    equal: bool
    """Whether the model is, byte for byte, what its stored rows give."""
    rows: int
    model: str | None
    """The SHA-256 of the model file."""
    retrained: str | None
    set_up_differences: list[str]
    """From that of the last training. With any, equal bytes cannot be expected."""


def audit(store: Store, progress: Progress | None = None) -> Audit:
    with store.opened() as snapshot:
        rows, contents = snapshot.rows(), snapshot.contents
        stored = rows.take(np.arange(len(rows.index)))
        claimed = store.model_on_disk() if store.folder else snapshot.model_hash
    ids = stored[ID] if contents.layout.has_ids else None
    weights = stored[WEIGHT].to_numpy()
    table = Table(stored[rows.columns], labels=stored[LABEL], ids=ids, weights=weights)
    _, model = Store.train(snapshot.specification, table, contents.layout, progress)
    retrained = sha256(to_bytes(model)).hexdigest()
    changed = differences(contents.toolchain, toolchain())
    return Audit(claimed == retrained, len(stored), claimed, retrained, changed)
