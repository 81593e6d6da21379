"""Which rows are trained on and which are held out: by their keys, never by their positions."""

from dataclasses import replace

import numpy as np

from qtriage.data.examples import Examples
from qtriage.encoders.tokens import positions

MAX_ROWS = 1_000_000
MAX_VALIDATION_ROWS = 20_000


def within_budget(examples: Examples, seed: int, budget: int) -> tuple[Examples, np.ndarray]:
    """The examples and their keys in the keys' order, cut to about `budget` rows."""
    order = np.argsort(keys := examples.keys(seed))
    if len(examples) <= budget:
        return examples.take(order), keys[order]
    kept, weights = class_sample(examples.labels[order], examples.weights[order], budget)
    return replace(examples.take(order[kept]), weights=weights), keys[order[kept]]


def class_sample(
    labels: np.ndarray, weights: np.ndarray, budget: int
) -> tuple[np.ndarray, np.ndarray]:
    """Of rows in random order, the numbers of at most `budget`, and their new weights.

    Only the largest classes are cut, to a common size. Their rows gain the weight of the rest.
    """
    kept = np.flatnonzero(places_in_class(labels) < class_cap(np.bincount(labels), budget))
    own = labels[kept]
    gain = np.bincount(labels, weights)[own] / np.bincount(own, weights[kept])[own]
    return kept, weights[kept] * gain


def class_cap(sizes: np.ndarray, budget: int) -> int:
    """The largest class size that leaves at most `budget` rows in all.

    >>> class_cap(np.array([900, 10, 500]), budget=410)
    200
    """
    if sizes.sum() <= budget:
        return budget
    sizes = np.sort(sizes)
    caps = (budget - (np.cumsum(sizes) - sizes)) // np.arange(len(sizes), 0, -1)
    return max(1, int(caps[np.argmax(caps < sizes)]))


def places_in_class(labels: np.ndarray) -> np.ndarray:
    """For each row, how many earlier rows have its label."""
    narrow = labels.astype(np.min_scalar_type(labels.max(initial=0)))  # Sorted by radix.
    by_class, places = np.argsort(narrow, kind="stable"), np.empty(len(labels), np.intp)
    places[by_class] = positions(labels[by_class])
    return places


def budget_note(kept: int, total: int) -> str:
    return (
        f"Trained on {kept:,} of the {total:,} rows (max_rows): a weighted sample of the largest "
        "classes, and every row of the others."
    )


def held_out(labels: np.ndarray, fraction: float) -> np.ndarray:
    """Of rows in random order, which are for validation: that share of each class, rounded down."""
    fraction = min(fraction, MAX_VALIDATION_ROWS / len(labels))
    return np.asarray(
        places_in_class(labels) < (fraction * np.bincount(labels)).astype(int)[labels]
    )


def distinct_sample(
    examples: Examples, rows: np.ndarray, budget: int
) -> tuple[np.ndarray, np.ndarray]:
    """As `class_sample` of these rows, but equal rows become one, with the weight of them all."""
    labels, weights = examples.labels[rows], examples.weights[rows]
    _, first, group = np.unique(examples.hashes[rows], return_index=True, return_inverse=True)
    order = np.argsort(first)
    first, summed, copies = (
        first[order],
        np.bincount(group, weights)[order],
        np.bincount(group)[order],
    )
    own, sizes = labels[first], np.bincount(labels[first])
    cap = class_cap(sizes, budget)
    # A row with many copies comes early, so it is the likelier to be kept.
    summed = summed / (1 - (1 - np.minimum(1, cap / sizes[own])) ** copies)
    kept = places_in_class(own) < cap
    own, summed = own[kept], summed[kept]
    return rows[first[kept]], summed * np.bincount(labels, weights)[own] / np.bincount(own, summed)[
        own
    ]


def row_draws() -> np.random.Generator:
    """For a sample of a file's rows. Seed 0 would repeat the draws that made generated data."""
    return np.random.default_rng(list(b"qtriage"))
