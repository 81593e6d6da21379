"""How rows are sharded."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from qtriage.errors import SettingsError
from qtriage.models.presets import SHARDED_PRESETS
from qtriage.models.protocol import Learner
from qtriage.models.settings import checked, given_settings

Aggregation = Literal["mean", "majority"]


class Sharding(Struct, frozen=True, forbid_unknown_fields=True):
    """`ShardedClassifier` describes each."""

    shards: Annotated[int, Meta(ge=1, le=1024)] = 5
    slices: Annotated[int, Meta(ge=1, le=64)] = 1
    vote: Aggregation = "mean"
    rare_rows: Annotated[int, Meta(ge=0, le=2**30)] = 2000
    shard_by: str | None = None
    seed: Annotated[int, Meta(ge=0, le=2**63 - 1)] = 0

    @classmethod
    def configure(cls, learner: Learner, **settings: Any) -> "Sharding":
        """For shards that `learner` trains. Raises SettingsError."""
        given = given_settings(settings)
        if learner.given.get("device") == "cuda":
            raise SettingsError(
                "Shards train on the CPU: forgetting needs the same bits each time."
            )
        if given.get("slices", 1) != 1 and learner.model != "dqn":
            raise SettingsError("slices needs a DQN: no other learner goes on from a checkpoint.")
        if "shard_by" in given and given.setdefault("rare_rows", 0):
            raise SettingsError("rare_rows has no effect here: shard_by copies no rows.")
        return checked(SHARDED_PRESETS.get(learner.preset or "", {}) | given, cls)
