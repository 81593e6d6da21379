"""From planned rows to a model, training only the artifacts that the cache lacks."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial, reduce
from operator import xor

import numpy as np
import polars as pl

from qtriage.data.examples import Examples
from qtriage.encoders.hashing import hash_rows
from qtriage.forgetting.cache import artifact_name
from qtriage.forgetting.plan import Planned
from qtriage.forgetting.receipts import Retrained
from qtriage.forgetting.rows import FINGERPRINT, HOME, SERIAL, SLICE, WEIGHT
from qtriage.models.dqn.learner import Checkpoint
from qtriage.models.file import FORMAT_VERSION
from qtriage.models.model import Model
from qtriage.models.sharded.shard_rule import in_shard
from qtriage.models.sharded.training import Shard, ShardRows, aggregate, fit_shard, sharding_of
from qtriage.models.specification import Specification
from qtriage.progress import Progress
from qtriage.schema.conform import conform
from qtriage.workers import run_all, toolchain


@dataclass
class Build:
    planned: Planned
    specification: Specification
    _features: dict[str, pl.DataFrame] = field(default_factory=dict)

    @cached_property
    def chains(self) -> dict[int, dict[int, str]]:
        """For each shard that has rows, the names of its artifacts by stage."""
        plan, rows, sharding = self.planned.plan, self.planned.rows, sharding_of(self.specification)
        shared = artifact_name(
            self.specification.describe(),
            FORMAT_VERSION,
            toolchain(),
            rows.header[list(plan.schema.columns)].schema,
            (plan.schema.reading, plan.classes, plan.copies),
        )
        index = rows.index[HOME, SLICE, SERIAL].with_columns(copies=self._copies)
        cells = index.group_by(HOME, "copies", SLICE).agg(FINGERPRINT)
        homes, copies, slices, serials = (column.to_numpy() for column in cells)
        chains: dict[int, dict[int, str]] = {}
        for shard in range(sharding.shards):
            own, name = in_shard(shard, homes, copies, sharding.shards), shared
            for stage in range(slices[own].min(initial=sharding.slices), sharding.slices):
                arrivals = reduce(xor, serials[own & (slices == stage)].tolist(), 0)
                name = artifact_name(name, shard, stage, arrivals)
                chains.setdefault(shard, {})[stage] = name
        return chains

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
            notes=notes + plan.notes(),
            origin=self.planned.layout.origin.under(plan.schema),
            profiles=[shard.profile for shard in shards],
        )

    def feature_hashes(self) -> list[str]:
        """For each part, an artifact by which rows with the same features are found unread."""
        rows, schema = self.planned.rows, self.planned.plan.schema
        shared = artifact_name(
            schema.reading, rows.header[list(schema.columns)].schema, toolchain()
        )
        names = [artifact_name(shared, part) for part in rows.parts]
        for part, name in zip(rows.parts, names, strict=True):
            if name not in rows.cache:
                rows.cache.held[name] = hash_rows(self._conformed(part))
        return names

    @cached_property
    def _copies(self) -> np.ndarray:
        """A row that weighs nothing goes to no shard."""
        copies = np.array(self.planned.plan.copies, np.int16)[self.planned.labels]
        return np.asarray(copies * (self.planned.rows.index[WEIGHT].to_numpy() > 0))

    def _conformed(self, part: str) -> pl.DataFrame:
        if part not in self._features:
            schema, rows = self.planned.plan.schema, self.planned.rows
            cells = rows.whole(part)[list(schema.columns)]
            self._features[part] = conform(cells, schema, self.planned.layout.separator)
        return self._features[part]

    def _training(self, work: Retrained) -> Callable[[], list[Checkpoint | Shard]]:
        plan, rows, labels, *_ = self.planned
        homes, shards = rows.index[HOME].to_numpy(), sharding_of(self.specification).shards
        own = np.flatnonzero(in_shard(work.shard, homes, self._copies, shards))
        features = pl.concat([self._conformed(part)[at] for part, at in rows.by_part(own)])
        weights = rows.index[WEIGHT].gather(own).to_numpy() / self._copies[own]
        examples = Examples(features, plan.schema.kinds, labels[own], plan.classes, weights)
        before = self.chains[work.shard].get(work.stages[0] - 1)
        checkpoint = rows.cache.artifact(before, Checkpoint) if before else None
        shard = ShardRows(work.shard, examples, rows.index[SLICE].gather(own).to_numpy())
        return partial(fit_shard, self.specification, shard, work.stages[0], checkpoint)
