"""Counts and lists inside messages."""

from collections.abc import Collection, Mapping
from itertools import islice

_SHOWN = 8


def counted(count: int, noun: str) -> str:
    """
    >>> counted(1, "row"), counted(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(names: Collection[str]) -> str:
    """The first few names, each with its count if they have one.

    >>> listed(["a", "b"]), listed({"a": 1200})
    ("'a', 'b'", "'a' (1,200)")
    """
    shown = (
        f"{name!r} ({names[name]:,})" if isinstance(names, Mapping) else repr(name)
        for name in islice(names, _SHOWN)
    )
    return ", ".join(shown) + f" and {len(names) - _SHOWN:,} more" * (len(names) > _SHOWN)
