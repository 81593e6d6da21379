"""From planned rows to a model, training only the pieces that the shelf lacks."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial, reduce
from operator import xor

import numpy as np
import polars as pl

from qtriage.encoders.hashing import hash_rows
from qtriage.learners.dqn import Checkpoint
from qtriage.learners.examples import Examples, Progress
from qtriage.learners.shard_rule import in_shard
from qtriage.learners.sharded import Resumed, Shard, ShardedLearner
from qtriage.learners.training import with_carried
from qtriage.models.model import Model
from qtriage.schema.conform import conform
from qtriage.store.plan import Planned
from qtriage.store.receipts import Retrained
from qtriage.store.rows import FINGERPRINT, HOME, SERIAL, SLICE, WEIGHT
from qtriage.store.shelf import piece_name
from qtriage.toolchain import Toolchain
from qtriage.workers import run_all, run_calls


@dataclass
class Build:
    planned: Planned
    learner: ShardedLearner
    toolchain: Toolchain
    _features: dict[str, pl.DataFrame] = field(default_factory=dict)

    @cached_property
    def chains(self) -> dict[int, dict[int, str]]:
        """For each shard that has rows, the names of its pieces by stage."""
        plan, rows, sharding = self.planned.plan, self.planned.rows, self.learner.sharding
        shared = piece_name(
            self.learner.describe(),
            self.toolchain,
            rows.header[list(plan.schema.kinds)].schema,
            (plan.schema.kinds, plan.classes, plan.copies),
        )
        index = rows.index[HOME, SLICE, SERIAL].with_columns(copies=self._copies)
        cells = index.group_by(HOME, "copies", SLICE).agg(FINGERPRINT)
        homes, copies, slices, serials = (column.to_numpy() for column in cells)
        chains: dict[int, dict[int, str]] = {}
        for shard in range(sharding.shards):
            own, name = in_shard(shard, homes, copies, sharding.shards), shared
            for stage in range(slices[own].min(initial=sharding.slices), sharding.slices):
                arrivals = reduce(xor, serials[own & (slices == stage)].tolist(), 0)
                name = piece_name(name, shard, stage, arrivals)
                chains.setdefault(shard, {})[stage] = name
        return chains

    def stale(self) -> list[Retrained]:
        found = []
        for shard, chain in self.chains.items():
            missing = [stage for stage in chain if chain[stage] not in self.planned.rows.shelf]
            if missing:
                found.append(Retrained(shard, [stage for stage in chain if stage >= missing[0]]))
        return found

    def model(self, progress: Progress | None = None) -> Model:
        plan, shelf, stale = self.planned.plan, self.planned.rows.shelf, self.stale()
        finished = run_calls(map(self._training, stale), self.learner.jobs)
        for done, (position, pieces) in enumerate(finished, 1):
            work = stale[position]
            names = [self.chains[work.shard][stage] for stage in work.stages]
            shelf.held.update(zip(names, pieces, strict=True))
            if progress:
                progress(done, len(stale))
        shards = [shelf.piece(chain[max(chain)], Shard) for chain in self.chains.values()]
        (last,) = run_all([partial(self.learner.aggregate, shards, plan.classes)], jobs=1)
        source = with_carried(self.planned.layout.source, plan.schema)
        known = plan.classes, self.planned.counts, plan.schema, self.learner.describe()
        profiles = [shard.profile for shard in shards]
        return Model(*known, last.scorer, last.notes + plan.notes(), source, profiles, last.policy)

    def feature_hashes(self) -> list[str]:
        """For each part, a piece by which rows with the same features are found unread."""
        rows, kinds = self.planned.rows, self.planned.plan.schema.kinds
        shared = piece_name(kinds, rows.header[list(kinds)].schema, self.toolchain)
        names = [piece_name(shared, part) for part in rows.parts]
        for part, name in zip(rows.parts, names, strict=True):
            if name not in rows.shelf:
                rows.shelf.held[name] = hash_rows(self._conformed(part))
        return names

    @cached_property
    def _copies(self) -> np.ndarray:
        """A row that weighs nothing goes to no shard."""
        copies = np.array(self.planned.plan.copies, np.int16)[self.planned.labels]
        return np.asarray(copies * (self.planned.rows.index[WEIGHT].to_numpy() > 0))

    def _conformed(self, part: str) -> pl.DataFrame:
        if part not in self._features:
            schema, rows = self.planned.plan.schema, self.planned.rows
            self._features[part] = conform(rows.whole(part)[list(schema.kinds)], schema)
        return self._features[part]

    def _training(self, work: Retrained) -> Callable[[], list[Checkpoint | Shard]]:
        plan, rows, labels, *_ = self.planned
        homes, shards = rows.index[HOME].to_numpy(), self.learner.sharding.shards
        own = np.flatnonzero(in_shard(work.shard, homes, self._copies, shards))
        features = pl.concat([self._conformed(part)[at] for part, at in rows.by_part(own)])
        weights = rows.index[WEIGHT].gather(own).to_numpy() / self._copies[own]
        examples = Examples(features, plan.schema.kinds, labels[own], plan.classes, weights)
        before = self.chains[work.shard].get(work.stages[0] - 1)
        start = Resumed(work.stages[0], rows.shelf.piece(before, Checkpoint) if before else None)
        slices = rows.index[SLICE].gather(own).to_numpy()
        return partial(self.learner.fit_shard, work.shard, examples, slices, start)
