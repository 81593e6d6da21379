"""A batch that comes as JSON Lines, as log shippers send it."""

import re
from codecs import BOM_UTF8

import msgspec

from qtriage.errors import DataError

JSON_LINES = "application/x-ndjson"
_MEDIA_TYPE = re.compile(r"ndjson|json-?l", re.IGNORECASE)
_SEVERAL_OBJECTS = re.compile(rb"\s*+\{[^\n]*+\n\s*+\{")


def is_json_lines(body: bytes, content_type: str) -> bool:
    """One line alone is told from a mistaken object only by its content type."""
    return bool(
        _MEDIA_TYPE.search(content_type) or _SEVERAL_OBJECTS.match(body.removeprefix(BOM_UTF8))
    )


def as_array(body: bytes) -> bytes:
    records = []
    for number, line in enumerate(body.removeprefix(BOM_UTF8).split(b"\n"), 1):
        if line.strip():
            try:
                msgspec.json.decode(line, type=dict[str, msgspec.Raw])
            except (ValueError, msgspec.DecodeError, RecursionError) as error:
                raise DataError(f"Line {number} is not a JSON object: {error}.") from None
            records.append(line)
    return b"[" + b",".join(records) + b"]"
