"""Training one shard, and joining the trained shards."""

from collections import Counter
from typing import NamedTuple, cast

import numpy as np
from msgspec import Struct

from qtriage.data.examples import Examples, Label
from qtriage.data.profile import Profile
from qtriage.decision.basis import Basis
from qtriage.decision.fitting import Evidence, fit_policy
from qtriage.decision.novelty import Novelty
from qtriage.decision.policy import Policy
from qtriage.decision.reward import LIKELIEST_CLASS, Reward
from qtriage.decision.scores import HeldOut
from qtriage.models.cascade import Cascade
from qtriage.models.cross_fit import out_of_fold
from qtriage.models.dqn.learner import Checkpoint, DQNLearner
from qtriage.models.dqn.scorer import DQNScorer
from qtriage.models.one_class.fitting import fit_one_class
from qtriage.models.protocol import Scorer
from qtriage.models.sharded.scorer import ShardedScorer
from qtriage.models.sharded.settings import Sharding
from qtriage.models.specification import Specification
from qtriage.qlearning.stages import Stage


class Shard(Struct, frozen=True, kw_only=True):
    """A trained shard, with what the joint decision needs to know of its rows."""

    scorer: Scorer
    counts: np.ndarray
    joint_reward: Reward | None
    """For the pooled probabilities. Without it, the shard decides for itself."""
    own_rewards: np.ndarray | None
    held_out: HeldOut | None
    notes: list[str]
    profile: Profile
    novelty: Novelty | None


class ShardRows(NamedTuple):
    number: int
    examples: Examples
    slices: np.ndarray


def sharding_of(specification: Specification) -> Sharding:
    assert specification.sharding is not None
    return specification.sharding


def fit_shard(
    specification: Specification, rows: ShardRows, first_stage: int, checkpoint: Checkpoint | None
) -> list[Checkpoint | Shard]:
    """What each stage leaves: a checkpoint, or at last the shard. Stage r reads slices 0 to r."""
    sharding, point, examples = sharding_of(specification), specification.point, rows.examples
    # With seeds of their own, shards that share rare rows hold out different ones.
    learner = specification.learner.reseeded(sharding.seed, rows.number, bits=31)
    learner, left = learner.for_shard(sharding.shards), list[Checkpoint | Shard]()
    if len(examples.classes) == 1:
        fitted = fit_one_class(examples)
    elif sharding.slices == 1:
        fitted = learner.fit(examples)
    else:
        start, last = cast(DQNLearner, learner).start, sharding.slices - 1
        for stage in range(first_stage, last):
            so_far = examples.take(np.flatnonzero(rows.slices <= stage))
            checkpoint = start(so_far, Stage(stage, sharding.slices), checkpoint).checkpoint()
            left.append(checkpoint)
        fitted = start(examples, Stage(last, sharding.slices), checkpoint).finish()

    evidence, pooled = fitted.evidence, sharding.vote == "mean"
    held_out = evidence.for_thresholds
    # Only a geometric mean is as sure as one shard, so only its doubt ranks among a shard's.
    doubts = held_out if pooled and evidence.reward and sharding.rare_rows else None
    if held_out is None and not evidence.suffices_for(point, examples.classes):
        held_out = out_of_fold(learner, examples)
    shard = Shard(
        scorer=fitted.scorer,
        counts=examples.counts,
        joint_reward=evidence.reward if pooled else None,
        own_rewards=None if pooled else evidence.rewards(examples.counts, examples.classes),
        held_out=held_out,
        notes=fitted.notes,
        profile=Profile.fit(examples, fitted.scorer.columns()),
        novelty=Novelty.fit(examples, learner.seed, doubts, evidence.held_keys),
    )
    return [*left, shard]


def aggregate(
    specification: Specification, shards: list[Shard], classes: list[Label]
) -> tuple[ShardedScorer, Policy, Basis, list[str]]:
    """The vote, a decision fitted on all the shards' held-out rows, and notes."""
    sharding, reward = sharding_of(specification), shards[0].joint_reward
    counts = np.stack([shard.counts for shard in shards])
    scored = [shard.held_out for shard in shards if shard.held_out]
    # Stored arrays come back row by row, and the last bit of a sum follows the layout.
    joined = (np.ascontiguousarray(np.concatenate(part)) for part in zip(*scored, strict=True))
    held_out = HeldOut(*joined) if scored else None
    # Without copies, a shard knows a rare class too poorly to be given a veto on it.
    geometric = reward not in (None, LIKELIEST_CLASS) and sharding.rare_rows > 0
    # Nor can it speak for the others, as a network that has met every class can.
    leads = geometric and isinstance(shards[0].scorer, DQNScorer) and counts[0].all()
    scorer = ShardedScorer(
        shards=[shard.scorer for shard in shards],
        counts=counts,
        vote=sharding.vote,
        shard_rewards=[shard.own_rewards for shard in shards],
        geometric=geometric,
        cascade=Cascade.of(0, counts.sum(axis=0)) if leads and len(shards) > 1 else None,
    )
    evidence, novelties = Evidence(reward, held_out), [shard.novelty for shard in shards]
    policy, notes = fit_policy(
        specification.point, evidence, counts.sum(axis=0), classes, held_out, novelties
    )
    notes = _gathered([shard.notes for shard in shards]) + notes
    return scorer, policy, Basis.of(counts.sum(axis=0), held_out), notes


def _gathered(notes: list[list[str]]) -> list[str]:
    """Each note once, with the number of shards that it holds for unless that is all."""
    shards = Counter(note for own in notes for note in dict.fromkeys(own))
    return [
        note if count == len(notes) else f"In {count} of {len(notes)} shards: {note}"
        for note, count in shards.items()
    ]
