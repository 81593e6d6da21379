"""A store of format 1, brought to the present format in memory. Its next change writes that.

Format 1 stored every cell, with decimal commas rewritten. Its identities told a hash's cases and a
sample's folders apart, and did not tell large whole numbers apart. Its receipts are never
rewritten, so what they forgot is also looked up by the identity that it had then.
"""

from dataclasses import replace

import msgspec
import numpy as np
import polars as pl

from qtriage.data.cell_hashes import hash_cells
from qtriage.encoders.hashing import hash_texts
from qtriage.forgetting.building import Build
from qtriage.forgetting.folder import FORMAT_VERSION
from qtriage.forgetting.history import decoded
from qtriage.forgetting.identity import HASH
from qtriage.forgetting.layout import Layout, name_hashes
from qtriage.forgetting.plan import first_plan
from qtriage.forgetting.receipts import salted
from qtriage.forgetting.rows import IDENTITY, as_table, identified
from qtriage.forgetting.snapshot import Snapshot
from qtriage.readers import Table


def from_format_1(old: Snapshot) -> Snapshot:
    stored = old.rows()
    order = name_hashes(stored.columns if old.contents.layout.header else ())
    layout = msgspec.structs.replace(old.contents.layout, order=order, migrated=True)
    table = as_table(stored.take(np.arange(len(stored.index))), layout)
    planned = first_plan([identified(table, layout)], old.specification, layout, old.cache)
    contents = msgspec.structs.replace(
        old.contents,
        layout=planned.layout,
        plan=planned.plan,
        parts=planned.rows.parts,
        feature_hashes=Build(planned, old.specification).feature_hashes(),
    )
    return replace(old, contents=contents, format=FORMAT_VERSION)


def strays_among(unlisted: dict[str, bytes], old: Snapshot) -> list[str]:
    """Format 1 did not tell a replaced model's receipts from its own, but their salts differ."""
    if not unlisted:
        return []
    stored = set(salted(old.rows().index[IDENTITY].to_numpy(), old.contents.salt))
    receipts = {name: decoded(name, data) for name, data in unlisted.items()}
    return [
        name
        for name, receipt in receipts.items()
        if receipt.previous or not stored.isdisjoint(receipt.id_hashes)
    ]


def former_id_hashes(ids: pl.Series) -> list[np.ndarray]:
    """As written, and with a hash in capitals."""
    written = ids.fill_null("")
    capitals = written.str.to_uppercase().zip_with(written.str.contains(HASH), written)
    return [hash_texts(written.to_list()), hash_texts(capitals.to_list())]


def former_cell_hashes(table: Table, labels: pl.Series, layout: Layout) -> np.ndarray:
    rows = layout.typed(table.cells).with_columns(layout.label_keys(labels).alias(" label"))
    return hash_cells(rows, exact=False)
