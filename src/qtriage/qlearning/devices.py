"""Where the loop runs."""

import os
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from threading import Lock
from typing import Any

import jax
from jaxlib.xla_client import make_cpu_client

from qtriage.errors import SettingsError, how_to_install

_POOL_SIZE = "PJRT_NPROC"
_environment_lock = Lock()


def find_device(name: str, threads: int | None = None) -> Any:
    if name == "cpu" and threads:
        with _environment_lock:
            return _own_device(threads)
    try:
        return jax.devices(name)[0]
    except RuntimeError as error:
        raise SettingsError(
            f"JAX finds no {name} device. A GPU needs an NVIDIA driver and the cuda extra. "
            + how_to_install("cuda")
        ) from error


@cache
def _own_device(threads: int) -> Any:
    """A client of our own, so that the user's JAX keeps its threads.

    XLA reads the size of a client's pool from the environment, once, and from nowhere else.
    """
    before = os.environ.get(_POOL_SIZE)
    os.environ[_POOL_SIZE] = str(threads)
    try:
        client: Any = make_cpu_client()
        return client.local_devices()[0]
    finally:
        if before is None:
            del os.environ[_POOL_SIZE]
        else:
            os.environ[_POOL_SIZE] = before


def full_precision(name: str) -> AbstractContextManager[Any]:
    """A GPU would multiply in TF32, and NumPy then score a slightly different network."""
    return nullcontext() if name == "cpu" else jax.default_matmul_precision("float32")
