"""The cache that spares a new process the compilation of the loop. It holds shapes, never rows."""

from contextlib import suppress

import jax
import platformdirs

LIMIT_BYTES = 256 * 2**20


def cache_compilations() -> None:
    """Keep compiled programs in the user's cache folder, unless JAX has been given one.

    This changes JAX's settings for the process, so only our own processes call it.
    """
    if jax.config.values["jax_compilation_cache_dir"]:
        return
    folder = platformdirs.user_cache_path("qtriage") / "compiled"
    with suppress(OSError):  # Without a folder of our own, compile each time.
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)  # Whoever can write here can run code.
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_compilation_cache_max_size", LIMIT_BYTES)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
