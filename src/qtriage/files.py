"""Writing a file: whole or not at all, and never over an input or a model."""

import errno
import os
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from qtriage.errors import SettingsError

MODEL_FILE = "model.safetensors"
PARTIAL_SUFFIX = ".partial"
_NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` once the block has ended without an error.

    After a crash, `path` holds its old content or its new content, whole.
    """
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}{PARTIAL_SUFFIX}")
    try:
        with partial.open("xb") as file:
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

    Nor may it replace a model, whichever that is.
    """
    if not out.is_file():
        return
    if out.resolve().name == MODEL_FILE:
        raise SettingsError(f"Writing to {out} would overwrite a model.")
    for path in inputs:
        if path.exists() and (out.samefile(path) or path.resolve() in out.resolve().parents):
            raise SettingsError(f"Writing to {out} would overwrite the input {path}.")


@contextmanager
def writing(out: Path, in_place: bool = False) -> Iterator[BinaryIO]:
    """A file that appears whole or not at all, unless it is a device or is wanted `in_place`."""
    out.parent.mkdir(parents=True, exist_ok=True)
    direct = in_place or (out.exists() and not out.is_file())
    with out.open("wb") if direct else replacing(out.resolve()) as file:
        yield file
