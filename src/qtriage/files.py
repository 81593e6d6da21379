"""Writing a file: whole or not at all, and never over an input or a model."""

import errno
import os
import re
import secrets
import stat
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from qtriage.errors import SettingsError

MODEL_FILE = "model.safetensors"
STATE_FILE, LOCK_FILE = "qtriage-state.json", "qtriage.lock"
"""Either marks its folder as a model's store."""
RECEIPT_NAME = re.compile(r"receipt-\d+-[0-9a-f]{32}\.json")
PARTIAL_SUFFIX = ".partial"
_NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG
_NO_LOCKS = errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP
OPEN_FILES_STAY = os.name == "nt"
"""On Windows, a file that any process has open can be neither replaced nor deleted."""
_TRIES, _PAUSE_SECONDS = 100, 0.05


@contextmanager
def replacing(path: Path, like: Path | None = None) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` once the block has ended without an error.

    After a crash, `path` holds its old content or its new content, whole. The new file has the
    permissions of the old one, or of `like`.
    """
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}{PARTIAL_SUFFIX}")
    try:
        with partial.open("xb") as file:
            _copy_permissions(like or path, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        move_file(partial, path)
    except OSError as error:
        if error.errno in _NO_ROOM and error.filename in (None, str(partial)):
            error.filename = str(path)
        raise
    finally:
        delete_file(partial)
    sync_folder(path.parent)


@contextmanager
def locking(path: Path, timeout: float = -1) -> Iterator[None]:
    """Hold the system's lock on `path`. Raises `TimeoutError` if another holds it for so long."""
    from filelock import FileLock

    try:
        # The fallback is a marker file. One that a kill or a copy left would block us for ever.
        held = FileLock(path, timeout, fallback_to_soft=False).acquire()
    except OSError as error:
        if error.errno in _NO_LOCKS:
            message = f"The disk of {path.parent} has no file locks. Use a folder on another."
            raise SettingsError(message) from error
        raise
    with held:
        yield


def move_file(file: Path, place: Path) -> None:
    _when_closed(lambda: file.replace(place))


def delete_file(file: Path) -> None:
    _when_closed(lambda: file.unlink(missing_ok=True))


def _when_closed(change: Callable[[], object]) -> None:
    """Outwait a short reader, such as a server that loads the model or a virus scanner."""
    for _ in range(_TRIES if OPEN_FILES_STAY else 0):
        with suppress(PermissionError):
            change()
            return
        time.sleep(_PAUSE_SECONDS)
    change()


def _copy_permissions(old: Path, new: Path) -> None:
    if sys.platform == "win32" or not old.is_file():
        return
    status = old.stat()
    # Only root can give a file away, only a member can choose its group, and some disks have none.
    for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
        with suppress(OSError):
            os.chown(new, owner, group)
    with suppress(OSError):
        new.chmod(stat.S_IMODE(status.st_mode) & 0o777)


def sync_folder(folder: Path) -> None:
    """Make the renames and deletions in `folder` survive a power cut."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def refuse_overwriting(out: Path, inputs: Sequence[Path]) -> None:
    """Refuse an output that is an input, under any name, or that replaces a file inside one.

    Nor may it replace a model, a store's files or a receipt, whichever model's they are.
    """
    real = out.resolve()
    if any((real.parent / name).exists() for name in (STATE_FILE, LOCK_FILE)):
        raise SettingsError(f"{out} is inside a model's store. Choose another folder.")
    if not out.is_file():
        return
    if real.name == MODEL_FILE:
        raise SettingsError(f"Writing to {out} would overwrite a model.")
    if RECEIPT_NAME.fullmatch(real.name):
        raise SettingsError(f"Writing to {out} would overwrite a model's receipt.")
    if Path("-") in inputs and _is_standard_input(out):
        raise SettingsError(f"Writing to {out} would overwrite the input, which is read from it.")
    for path in inputs:
        if path.exists() and (out.samefile(path) or path.resolve() in real.parents):
            raise SettingsError(f"Writing to {out} would overwrite the input {path}.")


def _is_standard_input(file: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(sys.stdin.fileno()), file.stat())
    except (OSError, AttributeError):  # A caller has put something else in its place.
        return False


@contextmanager
def writing(out: Path, in_place: bool = False) -> Iterator[BinaryIO]:
    """A file that appears whole or not at all, unless it is a device or is wanted `in_place`."""
    out.parent.mkdir(parents=True, exist_ok=True)
    direct = in_place or (out.exists() and not out.is_file())
    with out.open("wb") if direct else replacing(out.resolve()) as file:
        yield file
