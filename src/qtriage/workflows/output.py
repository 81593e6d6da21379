"""The file that a command writes its result to."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from qtriage.errors import SettingsError
from qtriage.files import replacing
from qtriage.models.file import MODEL_FILE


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
