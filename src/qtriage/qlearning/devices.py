"""Where the loop runs."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import jax

from qtriage.errors import SettingsError, how_to_install


def find_device(name: str) -> Any:
    try:
        return jax.devices(name)[0]
    except RuntimeError as error:
        raise SettingsError(
            f"JAX finds no {name} device. A GPU needs an NVIDIA driver and the cuda extra. "
            + how_to_install("cuda")
        ) from error


def full_precision(name: str) -> AbstractContextManager[Any]:
    """A GPU would multiply in TF32, and NumPy then score a slightly different network."""
    return nullcontext() if name == "cpu" else jax.default_matmul_precision("float32")
