"""Which rows are trained on and which are held out: by their keys, never by their positions."""

from dataclasses import replace

import numpy as np

from qtriage.data.examples import Examples
from qtriage.encoders.hashing import mix, unit_interval
from qtriage.encoders.tokens import positions

MAX_ROWS = 1_000_000
MAX_VALIDATION_ROWS = 20_000
LEAST_ROWS_TO_SPARE = 10
"""A class with fewer rows than this gives none to validation."""


def within_budget(examples: Examples, keys: np.ndarray, budget: int) -> tuple[Examples, np.ndarray]:
    """The examples and their keys in the keys' order, cut to about `budget` rows."""
    order = np.argsort(keys)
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


def held_out(labels: np.ndarray, keys: np.ndarray, fraction: float) -> np.ndarray:
    """Which rows are for validation."""
    fraction = min(fraction, MAX_VALIDATION_ROWS / len(labels))
    drawn = unit_interval(mix(keys, 1)) < fraction
    sizes = np.bincount(labels)
    spared = (sizes >= LEAST_ROWS_TO_SPARE) & (np.bincount(labels, drawn) < sizes)
    return np.asarray(drawn & spared[labels])
