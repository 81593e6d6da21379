"""Writing a file: whole or not at all, and never over an input or a model."""

import errno
import os
import re
import secrets
import stat
import sys
from collections.abc import Iterator, Sequence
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
        partial.replace(path)
    except OSError as error:
        if error.errno in _NO_ROOM and error.filename in (None, str(partial)):
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)
    sync_folder(path.parent)


def _copy_permissions(old: Path, new: Path) -> None:
    if os.name != "posix" or not old.is_file():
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
