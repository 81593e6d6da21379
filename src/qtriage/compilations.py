"""The cache that spares a new process the compilation of the loop. It holds shapes, never rows."""

import os
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path

import platformdirs

from qtriage.errors import SettingsError
from qtriage.files import locking

LIMIT_BYTES = 256 * 2**20
_ENTRY, _LAST_USE, _LOCK = "-cache", "-atime", ".lockfile"
"""JAX's names: it writes an entry and then the time of its last use, under the lock."""
_CHECKED = ".checked"
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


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
    _drop_cut_entries(folder)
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


@cache
def _drop_cut_entries(folder: Path) -> None:
    """JAX never replaces an entry that a kill or a full disk cut short: it warns on every run.

    An entry is unpacked once, at the first start after it was written.
    """
    with suppress(OSError, SettingsError):  # Without the lock, leave it to the next start.
        if _unchecked(folder):
            with locking(folder / _LOCK, timeout=1):
                for entry in _unchecked(folder):
                    last_use = entry.with_name(entry.name.removesuffix(_ENTRY) + _LAST_USE)
                    # While one entry lacks that file, JAX can add no other.
                    if not (last_use.exists() and _is_whole(entry)):
                        entry.unlink()
                        last_use.unlink(missing_ok=True)
                (folder / _CHECKED).touch()


def _unchecked(folder: Path) -> list[Path]:
    since = (folder / _CHECKED).stat().st_mtime_ns if (folder / _CHECKED).exists() else 0
    with os.scandir(folder) as files:
        entries = (file for file in files if file.name.endswith(_ENTRY))
        return [Path(entry) for entry in entries if entry.stat().st_mtime_ns >= since]


def _is_whole(entry: Path) -> bool:
    """JAX packs an entry with Zstandard where it finds a library for that, and else with zlib."""
    from xopen import xopen

    packed = entry.read_bytes()
    try:
        if packed.startswith(_ZSTD_MAGIC):
            with xopen(entry, "rb", threads=0, format="zst") as file:
                file.read()
        else:
            zlib.decompress(packed)
    except Exception:  # The decompressors' errors share no base.
        return False
    return True
