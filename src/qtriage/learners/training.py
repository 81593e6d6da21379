"""From conformed rows and a learner to a model."""

import numpy as np
import polars as pl
from msgspec.structs import replace

from qtriage.errors import DataError
from qtriage.learners.examples import Examples, Learner, Progress
from qtriage.models.model import Model
from qtriage.models.origin import Origin
from qtriage.schema.columns import Schema
from qtriage.schema.identifiers import CARRIED

MAX_CLASSES = 1000
_NO_SOURCE = Origin()


def train_model(
    learner: Learner,
    features: pl.DataFrame,
    labels: pl.Series,
    schema: Schema,
    *,
    ids: pl.Series | None = None,
    weights: np.ndarray | None = None,
    source: Origin = _NO_SOURCE,
    progress: Progress | None = None,
) -> Model:
    examples = to_examples(features, labels, schema, ids=ids, weights=weights)
    learner.check(schema.kinds, examples.classes)
    scorer, notes, _, policy = learner.fit(examples, progress)
    counts = np.bincount(examples.labels, minlength=len(examples.classes)).tolist()
    known = examples.classes, counts, schema, learner.describe()
    return Model(*known, scorer, notes, source, [examples.profile(scorer)], policy)


def to_examples(
    features: pl.DataFrame,
    labels: pl.Series,
    schema: Schema,
    *,
    ids: pl.Series | None = None,
    weights: np.ndarray | None = None,
) -> Examples:
    """Number the classes, and leave out the rows that weigh nothing."""
    weights = np.ones(len(labels)) if weights is None else np.asarray(weights, np.float64)
    classes, codes = number_classes(labels, weights)
    examples = Examples(features, schema.kinds, codes, classes.to_list(), weights, ids)
    return examples if weights.all() else examples.take(np.flatnonzero(weights))


def number_classes(labels: pl.Series, weights: np.ndarray) -> tuple[pl.Series, np.ndarray]:
    """The sorted classes, and each row's index into them."""
    if labels.has_nulls():
        raise DataError(f"{labels.null_count():,} labels are missing. Leave those rows out.")
    distinct = labels.unique().sort()
    if len(distinct) > MAX_CLASSES:
        raise DataError(
            f"The labels have {len(distinct):,} distinct values, and the limit is {MAX_CLASSES:,} "
            "classes. Is this the right column?"
        )
    codes = labels.replace_strict(distinct, np.arange(len(distinct), dtype=np.int32)).to_numpy()
    present = distinct.filter(np.bincount(codes, weights, len(distinct)) > 0)
    if len(present) < 2:
        found = f"one class, {present[0]!r}" if len(present) else "no labelled rows"
        raise DataError(f"Training needs two classes or more, but the data has {found}.")
    return distinct, codes


def with_carried(source: Origin, schema: Schema) -> Origin:
    """Add the columns that the leak guard left out, but that help an analyst to find a row."""
    guarded = [name for name, reason in schema.dropped.items() if reason in CARRIED]
    carried = dict.fromkeys([*source.carried, *guarded])
    return replace(source, carried=tuple(name for name in carried if name != source.id))
