"""From planned rows to a model, training only the artifacts that the cache lacks."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial, reduce
from itertools import compress
from operator import xor

import numpy as np
import polars as pl

from qtriage.data.examples import Examples
from qtriage.data.sampling import class_sample
from qtriage.data.spill import frame_rows
from qtriage.encoders.hashing import distinct_keys, hash_rows, mix
from qtriage.forgetting.cache import artifact_name
from qtriage.forgetting.plan import Planned
from qtriage.forgetting.receipts import Retrained
from qtriage.forgetting.rows import FINGERPRINT, HOME, KEY, SERIAL, SLICE, WEIGHT
from qtriage.models.dqn.learner import Checkpoint
from qtriage.models.file import FORMAT_VERSION
from qtriage.models.model import Model
from qtriage.models.registry import KINDS
from qtriage.models.sharded.shard_rule import in_shard, shard_budget
from qtriage.models.sharded.training import Shard, ShardRows, aggregate, fit_shard, sharding_of
from qtriage.models.specification import Specification
from qtriage.progress import Progress
from qtriage.schema.conform import conform
from qtriage.workers import run_all, toolchain


@dataclass
class Build:
    planned: Planned
    specification: Specification
    _index: dict[str, np.ndarray] = field(default_factory=dict)

    @cached_property
    def chains(self) -> dict[int, dict[int, str]]:
        """For each shard that has rows, the names of its artifacts by stage."""
        plan, slices = self.planned.plan, sharding_of(self.specification).slices
        shared = artifact_name(
            self.specification.describe(),
            FORMAT_VERSION,
            toolchain(),
            self._types,
            (plan.schema.reading, plan.classes, plan.copies),
        )
        chains: dict[int, dict[int, str]] = {}
        for shard, stages in self._stages.items():
            name = shared
            for stage in range(min(stages), slices):
                name = artifact_name(name, shard, stage, stages.get(stage, (0, 0))[1])
                chains.setdefault(shard, {})[stage] = name
        return chains

    @cached_property
    def _stages(self) -> dict[int, dict[int, tuple[int, int]]]:
        """By shard and slice, where there are rows: their count and their fingerprint."""
        shards = sharding_of(self.specification).shards
        index = self.planned.rows.index[HOME, SLICE, SERIAL].with_columns(copies=self._copies)
        cells = index.group_by(HOME, "copies", SLICE).agg(pl.len(), FINGERPRINT)
        homes, copies, slices, sizes, serials = (column.to_numpy() for column in cells)
        stages: dict[int, dict[int, tuple[int, int]]] = {}
        for shard in range(shards):
            own = in_shard(shard, homes, copies, shards)
            for stage in np.unique(slices[own]).tolist():
                at = own & (slices == stage)
                fingerprint = reduce(xor, serials[at].tolist())
                stages.setdefault(shard, {})[stage] = int(sizes[at].sum()), fingerprint
        return stages

    def stale(self) -> list[Retrained]:
        found = []
        for shard, chain in self.chains.items():
            missing = [stage for stage in chain if chain[stage] not in self.planned.rows.cache]
            if missing:
                found.append(Retrained(shard, [stage for stage in chain if stage >= missing[0]]))
        return found

    def model(self, progress: Progress | None = None) -> Model:
        plan, cache, stale = self.planned.plan, self.planned.rows.cache, self.stale()
        jobs = self.specification.learner.jobs
        trained = run_all(map(self._training, stale), jobs, progress, len(stale))
        for work, artifacts in zip(stale, trained, strict=True):
            names = [self.chains[work.shard][stage] for stage in work.stages]
            cache.held.update(zip(names, artifacts, strict=True))
        shards = [cache.artifact(chain[max(chain)], Shard) for chain in self.chains.values()]
        joining = partial(aggregate, self.specification, shards, plan.classes)
        ((scorer, policy, basis, notes),) = run_all([joining], jobs=1)
        return Model(
            classes=plan.classes,
            counts=self.planned.counts,
            schema=plan.schema,
            settings=self.specification.describe(),
            scorer=scorer,
            policy=policy,
            basis=basis,
            notes=notes + self._sampling_notes() + plan.notes(),
            origin=self.planned.layout.origin.under(plan.schema),
            profiles=[shard.profile for shard in shards],
        )

    def feature_hashes(self) -> list[str]:
        """For each part, an artifact by which rows with the same features are found unread."""
        return [self._hashed(part) for part in self.planned.rows.parts]

    def _hashes_name(self, part: str) -> str:
        return artifact_name(self._reading, part)

    def _hashed(self, part: str) -> str:
        rows = self.planned.rows
        if (name := self._hashes_name(part)) not in rows.cache:
            rows.cache.held[name] = hash_rows(self._conformed([rows.whole(part)]))
        return name

    def _hashes(self, positions: np.ndarray) -> np.ndarray:
        """Of these rows' features."""
        cache, found = self.planned.rows.cache, self.planned.rows.by_part(positions)
        return np.concatenate(
            [cache.artifact(self._hashed(part), np.ndarray)[within] for part, within in found]
        )

    @cached_property
    def _reading(self) -> str:
        """Stands for all that decides how the stored cells become features."""
        schema = self.planned.plan.schema
        return artifact_name(schema.reading, self._types, toolchain())

    @cached_property
    def _types(self) -> pl.Schema:
        return self.planned.rows.header[list(self.planned.plan.schema.columns)].schema

    @cached_property
    def _copies(self) -> np.ndarray:
        """A row that weighs nothing goes to no shard."""
        copies = np.array(self.planned.plan.copies, np.int16)[self.planned.labels]
        return np.asarray(copies * (self._column(WEIGHT) > 0))

    def _column(self, name: str) -> np.ndarray:
        if name not in self._index:
            self._index[name] = self.planned.rows.index[name].to_numpy()
        return self._index[name]

    def _conformed(self, frames: list[pl.DataFrame]) -> pl.DataFrame:
        cells = pl.concat(frames, rechunk=True)
        return conform(cells, self.planned.plan.schema, self.planned.layout.separator)

    def _features(self, positions: np.ndarray) -> pl.DataFrame:
        """Small parts are conformed together, since each column costs some Python."""
        rows = self.planned.rows
        found, step = rows.by_part(positions), frame_rows(rows.header.width)
        runs = np.cumsum([len(within) for _, within in found]) // step
        return pl.concat(
            self._run_features(list(compress(found, runs == run))) for run in np.unique(runs)
        )

    def _run_features(self, run: list[tuple[str, np.ndarray]]) -> pl.DataFrame:
        """A part whose features have no hashes yet is conformed whole, and gets them on the way."""
        rows, frames, wanted, unhashed, start = self.planned.rows, [], [], {}, 0
        for part, within in run:
            cells = rows.whole(part)
            if (name := self._hashes_name(part)) not in rows.cache:
                unhashed[name] = slice(start, start + cells.height)
            elif len(within) < cells.height:
                cells, within = cells[within], np.arange(len(within))
            frames.append(cells)
            wanted.append(start + within)
            start += cells.height
        features, chosen = self._conformed(frames), np.concatenate(wanted)
        if unhashed:
            hashes = hash_rows(features)
            rows.cache.held.update({name: hashes[span].copy() for name, span in unhashed.items()})
        return features if len(chosen) == features.height else features[chosen]

    @cached_property
    def _budget(self) -> int:
        """For each slice of a shard. Another library's classifier may take no weights."""
        sharding, learner = sharding_of(self.specification), self.specification.learner
        if learner.model not in KINDS:
            return len(self.planned.labels)
        rows = learner.given.get("max_rows", shard_budget(sharding.shards))
        return max(1, int(rows) // sharding.slices)

    def _sampling_notes(self) -> list[str]:
        sizes = (rows for stages in self._stages.values() for rows, _ in stages.values())
        if max(sizes) <= self._budget:
            return []
        rows = self._budget * sharding_of(self.specification).slices
        return [
            f"Each shard trained on at most {rows:,} of its rows (max_rows): a weighted sample of "
            "the largest classes, and every row of the others."
        ]

    def _sample(self, own: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Within the budget, with new weights. No slice's sample depends on a later slice."""
        slices = self._column(SLICE)[own]
        features = self._hashes(own)
        labels = self.planned.labels[own]
        content = mix(mix(features, labels), weights.view(np.uint64))
        order = np.argsort(distinct_keys(mix(self._column(KEY)[own], content)))
        new_weights = np.zeros(len(own))
        for number in np.unique(slices):
            members = order[slices[order] == number]
            kept, gained = class_sample(labels[members], weights[members], self._budget)
            new_weights[members[kept]] = gained
        return own[new_weights > 0], new_weights[new_weights > 0]

    def _training(self, work: Retrained) -> Callable[[], list[Checkpoint | Shard]]:
        plan, rows, labels, *_ = self.planned
        shards = sharding_of(self.specification).shards
        own = np.flatnonzero(in_shard(work.shard, self._column(HOME), self._copies, shards))
        weights = self._column(WEIGHT)[own] / self._copies[own]
        if any(size > self._budget for size, _ in self._stages[work.shard].values()):
            own, weights = self._sample(own, weights)
        features = self._features(own)
        examples = Examples(features, plan.schema.kinds, labels[own], plan.classes, weights)
        examples = examples.knowing(self._hashes(own))
        before = self.chains[work.shard].get(work.stages[0] - 1)
        checkpoint = rows.cache.artifact(before, Checkpoint) if before else None
        shard = ShardRows(work.shard, examples, self._column(SLICE)[own])
        return partial(fit_shard, self.specification, shard, work.stages[0], checkpoint)
