"""Counts and lists inside messages."""

from collections.abc import Collection, Mapping
from itertools import islice

import numpy as np

_SHOWN = 8


def counted(count: int, noun: str) -> str:
    """
    >>> counted(1, "row"), counted(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(names: Collection[str]) -> str:
    """The first few names, each with its count if they have one.

    >>> listed(["a", "b"]), listed({"a": 1200})
    ("'a', 'b'", "'a' (1,200)")
    """
    shown = (
        f"{name!r} ({names[name]:,})" if isinstance(names, Mapping) else repr(name)
        for name in islice(names, _SHOWN)
    )
    more = f" and {len(names) - _SHOWN:,} more" if len(names) > _SHOWN else ""
    return ", ".join(shown) + more


def percent(share: float) -> str:
    """
    >>> percent(0.001), percent(0.000012345), percent(0)
    ('0.1%', '0.00123%', '0%')
    """
    return np.format_float_positional(100 * share, 3, fractional=False, trim="-") + "%"
