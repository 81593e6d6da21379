"""SISA training: sharded, isolated, sliced and aggregated (Bourtoule et al.)."""

import dataclasses
from collections import Counter
from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any, NamedTuple, cast

import numpy as np
from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from qtriage.decision.novelty import Novelty
from qtriage.decision.point import OperatingPoint
from qtriage.encoders.hashing import mix
from qtriage.errors import SettingsError
from qtriage.learners.checking import checked
from qtriage.learners.dqn import Checkpoint, DQNLearner, choose_rewards
from qtriage.learners.dqn_settings import DQNSettings, plain, resolve
from qtriage.learners.examples import Examples, Fitted, HeldOut, Learner, Progress
from qtriage.learners.leaning import USUAL_EXPONENT
from qtriage.learners.operating import OperatingLearner, described, evidence, with_policy
from qtriage.learners.presets import SHARDED_PRESETS
from qtriage.learners.shard_rule import class_copies, home_shards, in_shard, slices_of
from qtriage.models.model import Label
from qtriage.models.profile import Profile
from qtriage.models.sharded import ShardedScorer, ShardScorer, Vote
from qtriage.qlearning.stages import Stage
from qtriage.readers.table import Kind
from qtriage.workers import run_all

LEAST_EFFORT = 0.3
"""A vote evens out the noise of short training, so a shard takes a part of the default steps."""


class Sharding(Struct, frozen=True, forbid_unknown_fields=True):
    shards: Annotated[int, Meta(ge=1, le=1024)] = 5
    slices: Annotated[int, Meta(ge=1, le=64)] = 1
    vote: Vote = "mean"
    rare_rows: Annotated[int, Meta(ge=0, le=2**30)] = 2000
    """A class with fewer rows is copied to several shards."""
    shard_by: str | None = None
    seed: Annotated[int, Meta(ge=0, le=2**63 - 1)] = 0


class Shard(Struct, frozen=True):
    """A trained shard, with what the last piece needs to know of its rows."""

    scorer: ShardScorer
    counts: np.ndarray
    held_out: HeldOut | None
    notes: list[str]
    profile: Profile
    novelty: Novelty | None


class Resumed(NamedTuple):
    """The first stage to train, and the checkpoint that it starts from."""

    stage: int = 0
    checkpoint: Checkpoint | None = None


_FROM_NOTHING = Resumed()


class ShardedLearner(Struct, frozen=True):
    base: Learner
    sharding: Sharding
    jobs: int | None = None
    point: OperatingPoint = OperatingPoint()

    @classmethod
    def configure(cls, base: Learner, jobs: int | None = None, **given: Any) -> "ShardedLearner":
        """Check the settings, of which None means the default. Raises SettingsError."""
        given = plain({name: value for name, value in given.items() if value is not None})
        if isinstance(base, cls):
            raise SettingsError("A sharded model cannot be a shard of another.")
        if base.describe().get("device") == "cuda":
            raise SettingsError(
                "Shards train on the CPU: forgetting needs the same bits each time."
            )
        if given.get("slices", 1) != 1 and not isinstance(base, DQNLearner):
            raise SettingsError("slices needs a DQN: no other learner goes on from a checkpoint.")
        if "shard_by" in given and given.setdefault("rare_rows", 0):
            raise SettingsError("rare_rows has no effect here: shard_by copies no rows.")
        asked = SHARDED_PRESETS.get(base.describe().get("preset", ""), {}) | given
        return cls(base, checked(asked, Sharding), jobs)

    def describe(self) -> dict[str, Any]:
        own = {"model": "sharded", **asdict(self.sharding), "base": self.base.describe()}
        return own | described(self.point)

    def check(self, kinds: Mapping[str, Kind], classes: list[Label]) -> None:
        self.base.check(kinds, classes)

    def fit(self, examples: Examples, progress: Progress | None = None) -> Fitted:
        """For tuning, which keeps no rows. It knows neither ids nor groups."""
        sharding, keys = self.sharding, examples.keys(self.sharding.seed)
        homes, slices = home_shards(keys, sharding.shards), slices_of(keys, sharding.slices)
        copies = self.copies(np.bincount(examples.labels))[examples.labels]
        examples = dataclasses.replace(examples, weights=examples.weights / copies)
        members = [in_shard(at, homes, copies, sharding.shards) for at in range(sharding.shards)]
        calls = (
            partial(self.fit_shard, number, examples.take(np.flatnonzero(rows)), slices[rows])
            for number, rows in enumerate(members)
            if rows.any()
        )
        shards = [stages[-1] for stages in run_all(calls, self.jobs)]
        return self.aggregate(cast(list[Shard], shards), examples.classes)

    def copies(self, counts: np.ndarray) -> np.ndarray:
        return class_copies(counts, self.sharding.shards, self.sharding.rare_rows)

    def fit_shard(
        self, number: int, examples: Examples, slices: np.ndarray, start: Resumed = _FROM_NOTHING
    ) -> list[Checkpoint | Shard]:
        """What each stage leaves: a checkpoint, or at last the shard. Stage r reads slices 0 to r.

        Stages before the first slice that has a row are skipped.
        """
        base, total = self._for_shard(number), self.sharding.slices
        checkpoint, left = start.checkpoint, list[Checkpoint | Shard]()
        if isinstance(base, DQNLearner):
            for stage in range(max(start.stage, slices.min()), total):
                read = slices <= stage
                so_far = examples if read.all() else examples.take(np.flatnonzero(read))
                checkpoint, last = base.fit_stage(so_far, Stage(stage, total), checkpoint)
                left += [] if last else [checkpoint]
            fitted = cast(Fitted, last)
        else:
            fitted = base.fit(examples)
        order = np.argsort(examples.weights)  # The last bit of a sum depends on its order.
        counts = np.bincount(examples.labels[order], examples.weights[order], len(examples.classes))
        scorer = cast(ShardScorer, fitted.scorer)
        scores, novelty = evidence(self.point, base, examples, fitted.held_out)
        profile = examples.profile(scorer)
        return [*left, Shard(scorer, counts, scores, fitted.notes, profile, novelty)]

    def aggregate(self, shards: list[Shard], classes: list[Label]) -> Fitted:
        """The last piece: the vote, and a decision fitted on all the shards' held-out rows."""
        counts = np.stack([shard.counts for shard in shards])
        scored = [shard.held_out for shard in shards if shard.held_out]
        # Stored arrays come back row by row, and the last bit of a sum follows the layout.
        joined = (np.ascontiguousarray(np.concatenate(part)) for part in zip(*scored, strict=True))
        held_out = HeldOut(*joined) if scored else None
        rewards, notes = None, _gathered([shard.notes for shard in shards])
        if (settings := self._joint_decision()) and held_out:
            rewards, chosen = choose_rewards(settings, held_out, counts.sum(axis=0), classes)
            notes += chosen
        scorers = [shard.scorer for shard in shards]
        # Without copies, a shard knows a rare class too poorly to be given a veto on it.
        geometric = rewards is not None and self.sharding.rare_rows > 0
        scorer = ShardedScorer(scorers, counts, self.sharding.vote, rewards, geometric)
        joint = Fitted(scorer, notes, held_out)
        return with_policy(joint, self.point, [shard.novelty for shard in shards], classes)

    def _joint_decision(self) -> DQNSettings | None:
        """If the shards' pooled probabilities decide, the settings of their categorical heads."""
        if self.sharding.vote != "mean" or not isinstance(self.base, DQNLearner):
            return None
        settings = resolve(self.base.given, self.base.preset)
        return settings if settings.loss == "cross_entropy" else None

    def _for_shard(self, number: int) -> Learner:
        base: Any = self.base
        # With seeds of their own, shards that share rare rows hold out different ones.
        seed = mix(mix(np.array([base.seed], np.uint64), self.sharding.seed), number)
        base = replace(base, seed=int(seed[0] >> 33))
        if isinstance(base, DQNLearner):
            base = replace(base, effort=max(LEAST_EFFORT, self.sharding.shards**-0.75))
        if (settings := self._joint_decision()) and settings.reward == "power":
            # The last piece chooses the exponent, so the shard need not.
            base = replace(base, given={"reward_exponent": USUAL_EXPONENT} | base.given)
        return cast(Learner, base)


def operating_at(learner: Learner, point: OperatingPoint) -> Learner:
    """The learner whose models have that operating point."""
    if isinstance(learner, ShardedLearner):
        return replace(learner, point=point)
    return OperatingLearner(learner, point) if point else learner


def _gathered(notes: list[list[str]]) -> list[str]:
    """Each note once, with the number of shards that it holds for unless that is all."""
    shards = Counter(note for own in notes for note in dict.fromkeys(own))
    return [
        note if count == len(notes) else f"In {count} of {len(notes)} shards: {note}"
        for note, count in shards.items()
    ]
