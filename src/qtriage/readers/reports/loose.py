"""Decoding of just the fields in use, where any section can be absent or null."""

import math
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")
Sections = dict[str, Any]
"""Each is `msgspec.Raw`, unless it has been decoded already."""
Items = list[msgspec.Raw] | None
"""A list that is only counted, and so is not decoded."""


def section(sections: Sections, name: str, shape: type[T]) -> T:
    """The section as `shape`, or an empty one."""
    found = sections.get(name)
    if isinstance(found, msgspec.Raw):
        found = decoded(found, shape | None, name)
    return found or shape()


def decoded(text: bytes | msgspec.Raw, shape: Any, name: str = "") -> Any:
    """An error gives its place from the top of the report, of which this is the section `name`."""
    try:
        return msgspec.json.decode(text, type=shape, strict=False)
    except msgspec.ValidationError as error:
        place = str(error).replace("`$", f"`{name}").replace("at `.", "at `")
        raise msgspec.ValidationError(place) from error


def has_any(part: msgspec.Struct) -> bool:
    """Whether the report holds a field of this part, be it empty."""
    return any(value is not None for value in msgspec.structs.astuple(part))


def at(value: Any, *keys: str) -> Any:
    """The value under the nested keys, or None."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def objects(value: Any, *keys: str) -> list[dict[str, Any]]:
    items = at(value, *keys)
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def texts(items: list[dict[str, Any]], key: str) -> list[str]:
    return [item[key] for item in items if isinstance(item.get(key), str) and item[key]]


def number(value: Any) -> float | None:
    try:
        return float(value) if math.isfinite(float(value)) else None
    except (TypeError, ValueError, OverflowError):
        return None


def text(value: Any) -> str | None:
    return value if isinstance(value, str) else None


def hashes_in(file: Any) -> str | None:
    """The MD5 and SHA hashes among a file's details, joined by spaces."""
    keys = [key for key in file if key.startswith(("md5", "sha"))] if isinstance(file, dict) else []
    return " ".join(filter(None, (text(file[key]) for key in keys))) or None
