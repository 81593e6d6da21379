"""The cache that spares a new process the compilation of the loop. It holds shapes, never rows."""

import os

import platformdirs

LIMIT_BYTES = 256 * 2**20


def cache_settings() -> dict[str, str | int]:
    """JAX's settings for a cache in the user's folder; none if the user has given it another."""
    if os.environ.get("JAX_COMPILATION_CACHE_DIR"):
        return {}
    folder = platformdirs.user_cache_path("qtriage") / "compiled"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)  # Whoever can write here can run code.
    except OSError:  # Without a folder of our own, compile each time.
        return {}
    return {
        "jax_compilation_cache_dir": str(folder),
        "jax_compilation_cache_max_size": LIMIT_BYTES,
        "jax_persistent_cache_min_compile_time_secs": 0,
    }


def cache_compilations() -> None:
    """This changes JAX's settings for the process, so only our own processes call it."""
    import jax

    for name, value in cache_settings().items():
        jax.config.update(name, value)
