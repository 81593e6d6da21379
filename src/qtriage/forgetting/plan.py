"""The discrete facts that all shards share. Each change works them out again."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import polars as pl
from msgspec import Struct

from qtriage.data.examples import Label, number_classes
from qtriage.data.spill import frame_rows
from qtriage.encoders.tokens import factorise
from qtriage.errors import DataError
from qtriage.forgetting.cache import Cache, artifact_name
from qtriage.forgetting.layout import Layout
from qtriage.forgetting.rows import HOME, KEY, LABEL, WEIGHT, StoredRows, placed
from qtriage.models.sharded.shard_rule import class_copies
from qtriage.models.sharded.training import sharding_of
from qtriage.models.specification import Specification
from qtriage.schema.columns import Schema
from qtriage.wording import first_few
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
        copied = first_few([f"{name!r} to {copies}" for name, copies in pairs if copies > 1])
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


def first_plan(
    identified_rows: Iterable[pl.DataFrame],
    specification: Specification,
    layout: Layout,
    cache: Cache,
) -> Planned:
    """Plan for a new store, whose rows come in batches."""
    rows, sharding = StoredRows(cache, [], []), sharding_of(specification)
    for batch in identified_rows:
        rows = rows.joined_by(placed(batch, sharding, layout, rows.index if rows.parts else None))
    planned = make_plan(rows, np.ones(len(rows.index), bool), specification, layout)
    cache.drop(rows.parts)
    return planned


def make_plan(
    rows: StoredRows,
    kept: np.ndarray,
    specification: Specification,
    layout: Layout,
) -> Planned:
    """Plan for the rows that are marked in `kept`, and sort them into parts to suit.

    A shard then reads its home parts and those of the copied rows; the schema, its own parts.
    """
    index = rows.index[LABEL, WEIGHT, KEY, HOME]
    weights, keys, homes = (index[name].filter(kept).to_numpy() for name in (WEIGHT, KEY, HOME))
    classes, labels = _numbered(index[LABEL], kept, weights, layout)
    counts = np.bincount(labels[weights > 0], minlength=len(classes))
    sharding = sharding_of(specification)
    if len(classes) == 1 and sharding.slices > 1:
        raise DataError(f"The data has one class, {classes[0]!r}, which needs no slices.")
    copies = class_copies(counts, sharding.shards, sharding.rare_rows)
    sampled = _in_schema_sample(keys, labels)
    groups = 2 * np.where(copies[labels] > 1, 0, homes + 1) + sampled
    groups = _subdivided(groups, keys, frame_rows(rows.header.width))
    rows, order = rows.regrouped(kept, groups, layout), np.argsort(groups, kind="stable")
    layout, labels, sample = (
        layout.within(rows.columns),
        labels[order],
        np.flatnonzero(sampled[order]),
    )

    read = [part for part, _ in rows.by_part(sample)], rows.all_columns.key, classes.to_list()
    name = artifact_name("schema", *read, layout, toolchain())
    if name not in rows.cache:
        cells = rows.take(sample)[rows.columns]
        rows.cache.held[name] = layout.infer_schema(cells, classes.gather(labels[sample]))
    plan = Plan(rows.cache.artifact(name, Schema), classes.to_list(), copies.tolist())
    specification.learner.check(plan.schema.kinds, plan.classes)
    return Planned(plan, rows, labels, counts.tolist(), layout, name)


def _numbered(
    typed: pl.Series, kept: np.ndarray, weights: np.ndarray, layout: Layout
) -> tuple[pl.Series, np.ndarray]:
    """The classes of the kept rows, and each one's index into them."""
    if typed.dtype == pl.String and not typed.has_nulls():
        spellings, codes = factorise(typed)
        used = np.bincount(codes := codes[kept], minlength=len(spellings)) > 0
        # Of several spellings, only the rows can tell which names their class.
        if not layout.label_keys(spellings).is_duplicated().any():
            totals = np.bincount(codes, weights, len(spellings))[used]
            classes, numbers = number_classes(layout.classes_of(spellings.filter(used)), totals)
            return classes, numbers[np.cumsum(used) - 1][codes]
    return number_classes(layout.classes_of(typed.filter(kept)), weights)


def _subdivided(groups: np.ndarray, keys: np.ndarray, rows: int) -> np.ndarray:
    """Groups of about `rows` at most: a larger one is cut in two, four and so on, by key."""
    cuts = 2 ** np.ceil(np.log2(np.maximum(np.bincount(groups) / rows, 1))).astype(np.int32)
    if cuts.max() == 1:
        return groups
    return np.asarray(cuts.max() * groups + (keys.astype(np.int32) & (cuts - 1)[groups]))


def _in_schema_sample(keys: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """All of a small class; of a larger one a half, a quarter and so on, chosen by key."""
    halvings = np.ceil(np.log2(np.maximum(np.bincount(labels) / INFERRED_ROWS, 1)))
    highest = np.uint64(2**64 - 1) >> halvings.astype(np.uint64)
    return np.asarray(keys <= highest[labels])
