"""Which of UTF-8, UTF-16 and cp1252 a file is in."""

import codecs
import re
from contextlib import suppress

from qtriage.errors import DataError
from qtriage.readers import limits

_MOST_MESS = 2.5
"""On charset-normalizer's scale. Its default suits prose, and would refuse many short tables."""
_ANOTHER_ALPHABET = re.compile(rb"([\x80-\xff])(?!\1)[^\x00-\x7f\xa0]{3}")
"""Four bytes in a row beyond ASCII: usual in Cyrillic, Greek or Japanese, and not in cp1252."""
_PUNCTUATION = "\u201e\u201c\u201d\u2018\u2019\u00ab\u00bb\u2013\u2014\u2026".encode("cp1252")
"""Quotation marks, dashes and the ellipsis. Two of them beside accents are still Western."""


def find_encoding(first: bytes, continues: bool, begun_as_ascii: bool) -> str:
    """From the first bytes that are not plain ASCII. If it `continues`, they may end anywhere."""
    has_zeros = b"\0" in first and not begun_as_ascii
    with suppress(UnicodeDecodeError):
        # Valid UTF-8 is never left to statistics, which can prefer cp1252 on a few cells.
        if not has_zeros:
            codecs.getincrementaldecoder("utf-8")().decode(first, final=not continues)
            return "utf-8"

    from charset_normalizer import from_bytes

    unicode = ["utf_8", "utf_16", "utf_16_le", "utf_16_be"] if has_zeros else []
    match = from_bytes(
        first[: len(first) // 2 * 2] if has_zeros and len(first) > 1 else first,
        cp_isolation=[*unicode, "cp1252"],
        threshold=_MOST_MESS,
        preemptive_behaviour=False,
        enable_fallback=False,
    ).best()
    if match is None and has_zeros:
        raise DataError("is not text, nor a binary format that qtriage reads")
    if match is None or (match.encoding == "cp1252" and _is_not_western(first)):
        raise DataError("is not text in UTF-8, UTF-16 or cp1252. Save it as UTF-8")
    return codecs.lookup(match.encoding).name


def _is_not_western(text: bytes) -> bool:
    runs = _ANOTHER_ALPHABET.finditer(text, 0, limits.MIB)
    letters = (len(run[0].translate(None, _PUNCTUATION)) for run in runs)
    return text.startswith(codecs.BOM_UTF8) or any(count > 2 for count in letters)
