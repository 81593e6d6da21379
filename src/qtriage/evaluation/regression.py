"""Whether an updated model is worse than the one before it, beyond noise."""

import numpy as np
import polars as pl

from qtriage.data.cell_hashes import hash_cells
from qtriage.forgetting.receipts import Check
from qtriage.models.model import Model
from qtriage.pipeline.scoring import score
from qtriage.readers import Table
from qtriage.readers.names import match_names
from qtriage.schema.labels import label_keys
from qtriage.statistics import macro_f1

SIGNIFICANCE = 0.05
TOLERANCE = 0.01
"""Retraining a shard moves macro-F1 a little, and enough rows make any such move significant."""
_PERMUTATIONS = 2000


def check_update(table: Table, old: Model, new: Model) -> Check:
    """Score both on labelled rows. Classes are matched as labels' spellings are."""
    verdicts = [score(model, table).predictions for model in (old, new)]
    names = label_keys(pl.concat(each.cast(pl.String) for each in (table.labels, *verdicts)))
    codes = names.rank("dense").fill_null(0).to_numpy().astype(np.intp)
    labels, before, after = np.split(codes, 3)
    features = match_names(old.schema.columns, table.cells.columns).values()
    twins = hash_cells(pl.DataFrame([table.cells[name] for name in features]))
    scores = macro_f1(labels, before), macro_f1(labels, after)
    p = chance_of_fall(labels, before, after, twins)
    return Check(len(labels), *scores, p, p < SIGNIFICANCE and scores[0] - scores[1] > TOLERANCE)


def chance_of_fall(
    labels: np.ndarray, before: np.ndarray, after: np.ndarray, twins: np.ndarray
) -> float:
    """A one-sided, paired permutation test of macro-F1. Equal rows are one piece of evidence."""
    rows = pl.DataFrame({"twins": twins, "label": labels, "before": before, "after": after})
    groups = rows.group_by(pl.all()).len("size").drop("twins")
    patterns = groups.group_by(pl.all()).len("groups").sort(pl.all())
    label, first, second, size, count = patterns.to_numpy().astype(np.intp).T
    both, verdicts = np.tile(label, 2), np.append(first, second)

    def fall(swapped: np.ndarray) -> float:
        stay, swap = (count - swapped) * size, swapped * size
        old, new = np.append(stay, swap), np.append(swap, stay)
        return macro_f1(both, verdicts, old) - macro_f1(both, verdicts, new)

    draws = np.random.default_rng(0).binomial(count, 0.5, (_PERMUTATIONS, len(count)))
    falls = np.array([fall(swapped) for swapped in draws])
    return float((1 + np.sum(falls >= fall(np.zeros_like(count)) - 1e-12)) / (1 + _PERMUTATIONS))
