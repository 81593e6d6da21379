"""The model file: arrays in safetensors, and the rest as JSON under one key of its metadata."""

import hashlib
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
import safetensors
import safetensors.numpy

from qtriage.errors import ModelError, SaveError
from qtriage.files import MODEL_FILE, replacing
from qtriage.models.migration import from_format_1
from qtriage.models.model import Model
from qtriage.models.protocol import Scorer
from qtriage.models.registry import KINDS, find

FORMAT_VERSION = 2
_KEY = "qtriage"
_VERSIONED: Any = msgspec.defstruct("Versioned", [("format", int)])

Saved = TypeVar("Saved")


class _Envelope(msgspec.Struct):
    format: int
    sha256: str
    content: msgspec.Raw


def to_bytes(value: object) -> bytes:
    """A tree of Structs, containers and arrays. Equal trees give equal bytes."""
    arrays: dict[str, np.ndarray] = {}

    def name_of(array: object) -> str:
        if not isinstance(array, np.ndarray) or array.dtype.kind not in "biuf":
            raise ModelError(f"A {type(array).__name__} cannot be saved without pickle.")
        name = str(len(arrays))
        arrays[name] = np.asarray(array, order="C")
        return name

    content = msgspec.json.encode(value, enc_hook=name_of)
    envelope = _Envelope(FORMAT_VERSION, _checksum(content, arrays), msgspec.Raw(content))
    return safetensors.numpy.save(arrays, {_KEY: msgspec.json.encode(envelope).decode()})


def from_bytes(data: bytes, kind: type[Saved], file: object) -> Saved:
    """What `to_bytes` was given. `file` names it in errors."""
    try:
        arrays = safetensors.numpy.load(data)
        header = msgspec.json.decode(data[8 : 8 + int.from_bytes(data[:8], "little")])
    except (safetensors.SafetensorError, msgspec.DecodeError, KeyError, TypeError) as error:
        raise ModelError(f"{file} is truncated, or is not a qtriage model ({error}).") from error
    text = (header.get("__metadata__") or {}).get(_KEY)
    if text is None:
        raise ModelError(f"{file} is a safetensors file, but not a qtriage model.")
    try:
        check_version(text, FORMAT_VERSION, file)
        envelope = msgspec.json.decode(text, type=_Envelope)
        if envelope.sha256 != _checksum(bytes(envelope.content), arrays):
            raise ModelError(f"{file} is damaged: its checksum does not match.")
        content = msgspec.json.decode(envelope.content)
        if envelope.format == 1 and kind is Model:
            content = from_format_1(content)
        return _built(content, kind, arrays)
    except (msgspec.DecodeError, KeyError, TypeError) as error:
        raise ModelError(f"{file} is damaged ({error}).") from error


def check_version(text: str | bytes, newest: int, file: object) -> None:
    if (version := msgspec.json.decode(text, type=_VERSIONED).format) > newest:
        raise ModelError(
            f"{file} has format {version}, from a newer qtriage: this one reads up to "
            f"format {newest}. Upgrade qtriage."
        )


def _built(content: Any, kind: type[Saved], arrays: Mapping[str, np.ndarray]) -> Saved:
    def build(wanted: type, value: Any) -> Any:
        if wanted is not Scorer:
            return arrays[value]
        if value["type"] not in KINDS:
            raise ModelError(f"This qtriage has no model of the kind {value['type']!r}.")
        return _built(value, find(value["type"], "scorer"), arrays)

    return msgspec.convert(content, kind, dec_hook=build)


def _checksum(content: bytes, arrays: Mapping[str, np.ndarray]) -> str:
    digest = hashlib.sha256(content)
    for name in sorted(arrays):
        digest.update(f"{name}{arrays[name].dtype.str}{arrays[name].shape}".encode())
        digest.update(arrays[name].tobytes())
    return digest.hexdigest()


def write_model(model: Model, folder: str | PathLike[str]) -> None:
    """Write ``folder/model.safetensors``. Any failure leaves the old file as it was."""
    data, folder = to_bytes(model), Path(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with replacing(folder / MODEL_FILE) as file:
            file.write(data)
    except OSError as error:
        raise SaveError(f"Cannot write a model to {folder}: {error.strerror}.") from error


def model_file(path: Path) -> Path:
    return path / MODEL_FILE if path.is_dir() else path


def read_model(path: str | PathLike[str]) -> Model:
    """Read a model from its folder, or from the file itself."""
    file = model_file(Path(path))
    return from_bytes(read_bytes(file), Model, file)


def read_bytes(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise ModelError(f"Cannot read a model from {file}: {error.strerror}.") from error
