"""Forgetting as refitting with a cache: a sharded model's rows, checkpoints and receipts."""
