"""Which inputs to keep when there are more than the network takes."""

import numpy as np


def most_informative(
    items: np.ndarray, labels: np.ndarray, all_labels: np.ndarray, limit: int
) -> np.ndarray:
    """Up to `limit` distinct items, ascending, whose presence in a row says most about its class.

    `items` has an entry for each row in which an item occurs, and `labels` that row's class. Items
    are ranked by the G statistic of their rows' classes against `all_labels`. When some have
    to go, those seen in a single row go first.
    """
    class_rows = np.bincount(all_labels)
    classes = len(class_rows)
    pairs, observed = np.unique(items.astype(np.int64) * classes + labels, return_counts=True)
    distinct, item = np.unique(pairs // classes, return_inverse=True)
    if len(distinct) <= limit:
        return distinct
    rows = np.bincount(item, observed)
    expected = rows[item] * (class_rows / class_rows.sum())[pairs % classes]
    score = np.bincount(item, observed * np.log(observed / expected))
    best = np.argsort(-np.where(rows > 1, score, -1), kind="stable")[:limit]
    return np.asarray(distinct[np.sort(best[rows[best] > 1])])
