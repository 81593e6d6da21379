"""A search's result, as it is shown."""

import json
from collections.abc import Iterator

from qtriage.display import Block, Grid
from qtriage.tuning.search import Tuning
from qtriage.wording import counted


def search_blocks(result: Tuning) -> Iterator[Block]:
    yield f"{counted(result.trials, 'trial')}, {result.pruned:,} of them pruned."
    yield (
        f"Macro F1 on {counted(result.validation_rows, 'held-out row')}: "
        f"{result.untuned_macro_f1:.4f} untuned, {result.macro_f1:.4f} at best."
    )
    if result.changes:
        changes = [(name, json.dumps(value)) for name, value in result.changes.items()]
        yield Grid("changes", ["Setting", "Value"], changes)
    else:
        yield "No trial did better, so the settings stay as they were."
