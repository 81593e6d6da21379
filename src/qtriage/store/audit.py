"""Training again from the stored rows, with no stored piece, to check the model file."""

from hashlib import sha256

import numpy as np
from msgspec import Struct

from qtriage.learners.examples import Progress
from qtriage.models.file import to_bytes
from qtriage.store.rows import ID, LABEL, WEIGHT, Batch
from qtriage.store.store import Store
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
    batch = Batch(stored[rows.columns], stored[LABEL], ids, stored[WEIGHT].to_numpy())
    _, model = Store.train(snapshot.learner, batch, contents.layout, progress, again=True)
    retrained = sha256(to_bytes(model)).hexdigest()
    changed = differences(contents.toolchain, toolchain())
    return Audit(claimed == retrained, len(stored), claimed, retrained, changed)
