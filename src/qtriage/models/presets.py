"""The papers' settings. docs/papers.md lists the readings that they rest on."""

from typing import Any

_SINNER = {
    "feedback": "chosen",
    "reward": "eq11",
    "loss": "squared",
    "steps": 150_000,
    "batch_size": 128,
    "hidden": (512, 512),
    "dueling": True,
    "conv_filters": 64,
    "conv_kernel": 8,
    "conv_stride": 8,
    "discount": 0.8,
    "double": True,
    "target_period": 1000,
    "episode_end": "miss",
    "buffer_size": 50_000,
    "priority_exponent": 0.6,
    "priority_offset": 0.01,
    "priority_beta": 0.4,
    "epsilon_final": 0.2,
    "epsilon_steps": 10_000,
    "learning_rate": 2.5e-4,
    "validation_fraction": 0.0,
    "scaling": "standard",
    "calls": "ids",
    "max_calls": 100,
}

FUSION_PAPER = "fusion-paper"

# The fusion paper's agent: stable-baselines3's defaults, on states that are probabilities.
_FUSION_AGENT = {
    "feedback": "chosen",
    "reward": "binary",
    "loss": "huber",
    "passes": 2,
    "batch_size": 32,
    "hidden": (64, 64),
    "discount": 0.99,
    "target_period": 10_000,
    "episode_end": "data",
    "buffer_size": 1_000_000,
    "epsilon_final": 0.05,
    "epsilon_fraction": 0.1,
    "learning_starts": 100,
    "train_freq": 4,
    "learning_rate": 1e-4,
    "max_grad_norm": 10,
    "validation_fraction": 0.0,
    "scaling": "none",
}

UNLEARNING_PAPER = "unlearning-paper"

# The paper fixes the method. The numbers are ours, since our copy of it lacks its tables.
_UNLEARNING_AGENT = {
    "feedback": "chosen",
    "reward": "missed_threat",
    "loss": "squared",
    "steps": 10_000,
    "batch_size": 64,
    "hidden": (128, 128),
    "discount": 0.1,
    "double": True,
    "target_period": 500,
    "episode_end": "data",
    "buffer_size": 50_000,
    "epsilon_final": 0.05,
    "epsilon_fraction": 0.5,
    "learning_rate": 1e-3,
    "validation_fraction": 0.0,
    "scaling": "standard",
}

SHARDED_PRESETS: dict[str, dict[str, Any]] = {
    UNLEARNING_PAPER: {"shards": 5, "slices": 1, "vote": "majority", "rare_rows": 0},
}

PRESETS: dict[str, dict[str, Any]] = {
    "sinner": _SINNER,
    # The best variant for each data set, from the paper's Table 3.
    "sinner-catak": _SINNER | {"max_calls": 512},
    "sinner-oliveira": _SINNER | {"double": False},
    "sinner-virussample": _SINNER | {"double": False, "replay": "proportional"},
    "sinner-virusshare": _SINNER | {"replay": "proportional"},
    FUSION_PAPER: _FUSION_AGENT,
    UNLEARNING_PAPER: _UNLEARNING_AGENT,
}
