"""All that a worker imports to train a shard, so that it can do so before its rows are ready."""

import qtriage.models.sharded.training
import qtriage.qlearning.engine  # noqa: F401
