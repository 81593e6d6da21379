"""Counts and lists inside messages."""

from collections.abc import Collection, Mapping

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
    if isinstance(names, Mapping):
        return first_few([f"{name!r} ({count:,})" for name, count in names.items()])
    return first_few(list(map(repr, names)))


def first_few(phrases: list[str]) -> str:
    """
    >>> first_few(list("abcdefghij"))
    'a, b, c, d, e, f, g, h and 2 more'
    """
    more = f" and {len(phrases) - _SHOWN:,} more" if len(phrases) > _SHOWN else ""
    return ", ".join(phrases[:_SHOWN]) + more


def percent(share: float) -> str:
    """
    >>> percent(0.001), percent(0.000012345), percent(0)
    ('0.1%', '0.00123%', '0%')
    """
    return np.format_float_positional(100 * share, 3, fractional=False, trim="-") + "%"


def compact(number: float) -> str:
    """In three figures.

    >>> compact(0.0312), compact(999), compact(999_999), compact(1_234_567_890)
    ('0.0312', '999', '1M', '1.23G')
    """
    rounded = float(f"{number:.3g}")
    for prefix, unit in ("T", 1e12), ("G", 1e9), ("M", 1e6), ("k", 1e3):
        if abs(rounded) >= unit:
            return f"{rounded / unit:g}{prefix}"
    return f"{rounded:g}"


def period(seconds: float) -> str:
    """
    >>> period(0.25), period(90), period(1080), period(86_400)
    ('0.25 s', '90 s', '18 min', '24 h')
    """
    for unit, length in ("h", 3600), ("min", 60):
        if seconds >= 2 * length:
            return f"{compact(seconds / length)} {unit}"
    return f"{compact(seconds)} s"
