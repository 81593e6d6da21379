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

PRESETS: dict[str, dict[str, Any]] = {
    "sinner": _SINNER,
    # The best variant for each data set, from the paper's Table 3.
    "sinner-catak": _SINNER | {"max_calls": 512},
    "sinner-oliveira": _SINNER | {"double": False},
    "sinner-virussample": _SINNER | {"double": False, "replay": "proportional"},
    "sinner-virusshare": _SINNER | {"replay": "proportional"},
}
