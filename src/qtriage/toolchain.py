"""What the last bits of a trained model depend on, besides its rows and settings."""

import platform
import re
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

import numpy as np

from qtriage import __version__

Toolchain = dict[str, str]

TRAINING = "76b4a509"
"""Changes when training does: two installs from git can share a version, and train differently.

It is the digest of the pinned models in tests/golden, whose script rewrites it.
"""

_LIBRARIES = ("jax", "jaxlib", "numpy", "optax", "polars", "xgboost", "xgboost-cpu")
"""The two builds of XGBoost sample other columns from the same seed, so each has its name."""


@cache
def local_toolchain() -> Toolchain:
    """The library versions and the kind of processor."""
    versions = {"qtriage": f"{__version__}+{TRAINING}"}
    for name in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    extensions = np.show_config(mode="dicts")["SIMD Extensions"].get("found", [])
    return versions | {"processor": " ".join([_processor(), platform.machine(), *extensions])}


def differences(then: Toolchain, now: Toolchain) -> list[str]:
    """
    >>> differences({"jax": "0.10", "numpy": "2.3"}, {"jax": "0.12", "numpy": "2.3"})
    ['jax is 0.12, not 0.10']
    """
    return [
        f"{name} is {now.get(name, 'absent')}, not {then.get(name, 'absent')}"
        for name in then | now
        if then.get(name) != now.get(name)
    ]


def _processor() -> str:
    if platform.system() != "Linux":
        return platform.processor()
    with Path("/proc/cpuinfo").open() as file:
        first = file.read(4096).partition("\n\n")[0]
    return " ".join(re.findall(r"^(?:model name|CPU part)\s*: (.*)$", first, re.MULTILINE))
