"""The discrete facts that all shards share. Each change works them out again."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct

from qtriage.data.examples import Label, number_classes
from qtriage.errors import DataError
from qtriage.forgetting.cache import artifact_name
from qtriage.forgetting.layout import Layout
from qtriage.forgetting.rows import HOME, KEY, LABEL, WEIGHT, StoredRows
from qtriage.models.sharded.shard_rule import class_copies
from qtriage.models.sharded.training import sharding_of
from qtriage.models.specification import Specification
from qtriage.schema.columns import Schema
from qtriage.workers import toolchain

INFERRED_ROWS = 2**14
"""The columns are judged on about this many rows of each class at most, so that a change to
millions of rows need not read them all."""


class Plan(Struct, frozen=True):
    schema: Schema
    classes: list[Label]
    copies: list[int]
    """To how many shards each class goes."""

    def notes(self) -> list[str]:
        pairs = zip(self.classes, self.copies, strict=True)
        copied = ", ".join(f"{name!r} to {copies}" for name, copies in pairs if copies > 1)
        note = f"Rare classes are copied to several shards, which forgetting retrains: {copied}."
        return [note] if copied else []

    def differences(self, old: "Plan") -> list[str]:
        """In words, those that change every shard."""
        kinds, before = self.schema.kinds, old.schema.kinds
        columns = [
            f"the column {name!r} is now {kinds.get(name, 'left out')}"
            for name in before | kinds
            if kinds.get(name) != before.get(name)
        ]
        if not columns and self.schema.numbers != old.schema.numbers:
            columns.append("a column's style of numbers has changed")
        if self.classes != old.classes:
            now, then = self.classes, old.classes
            came = [f"the class {name!r} is new" for name in now if name not in then]
            went = [f"the class {name!r} is gone" for name in then if name not in now]
            return columns + came + went
        copies = zip(self.classes, self.copies, old.copies, strict=True)
        return columns + [
            f"{name!r} now goes to {now} of the shards" for name, now, then in copies if now != then
        ]


class Planned(NamedTuple):
    plan: Plan
    rows: StoredRows
    labels: np.ndarray
    """Each row's index into the plan's classes."""
    counts: list[int]
    layout: Layout
    schema_name: str
    """The name of the artifact that holds the schema."""


def make_plan(
    rows: StoredRows,
    kept: np.ndarray,
    specification: Specification,
    layout: Layout,
) -> Planned:
    """Plan for the rows at the positions `kept`, and sort them into parts to suit.

    A shard then reads its home parts and those of the copied rows; the schema, its own parts.
    """
    index = rows.index[LABEL, WEIGHT, KEY, HOME][kept]
    typed, cleaned = index[LABEL], layout.classes_of(index[LABEL])
    classes, labels = number_classes(cleaned, index[WEIGHT].to_numpy())
    counts = np.bincount(labels, index[WEIGHT].to_numpy() > 0).astype(np.int64)
    sharding = sharding_of(specification)
    if len(classes) == 1 and sharding.slices > 1:
        raise DataError(f"The data has one class, {classes[0]!r}, which needs no slices.")
    copies = class_copies(counts, sharding.shards, sharding.rare_rows)
    sampled = _in_schema_sample(index[KEY].to_numpy(), labels)
    groups = 2 * np.where(copies[labels] > 1, -1, index[HOME].to_numpy()) + sampled
    rows = rows.regrouped(kept, groups, layout)
    layout = layout.within(rows.columns)

    spellings = typed.arg_unique().to_numpy()
    labels = rows.index[LABEL].replace_strict(typed[spellings], labels[spellings]).to_numpy()
    sample = np.flatnonzero(_in_schema_sample(rows.index[KEY].to_numpy(), labels))
    read = [part for part, _ in rows.by_part(sample)], rows.header.schema, classes.to_list()
    name = artifact_name("schema", *read, layout, toolchain())
    if name not in rows.cache:
        cells = rows.take(sample)[rows.columns]
        rows.cache.held[name] = layout.infer_schema(cells, classes.gather(labels[sample]))
    plan = Plan(rows.cache.artifact(name, Schema), classes.to_list(), copies.tolist())
    specification.learner.check(plan.schema.kinds, plan.classes)
    return Planned(plan, rows, labels, counts.tolist(), layout, name)


def _in_schema_sample(keys: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """All of a small class; of a larger one a half, a quarter and so on, chosen by key."""
    halvings = np.ceil(np.log2(np.maximum(np.bincount(labels) / INFERRED_ROWS, 1)))
    highest = np.uint64(2**64 - 1) >> halvings.astype(np.uint64)
    return np.asarray(keys <= highest[labels])
