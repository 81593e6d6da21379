"""Column names: how two spellings match, and what some names tell."""

import re
from collections import Counter
from collections.abc import Iterable

_CALLS = re.compile(r"(api|call|syscall|import|trace|sequence)s?(call|sequence|list|id)?s?")
_LABEL = re.compile(r"labels?|class|family|category|target|type|y")


def name_key(name: str) -> str:
    """What two spellings of a name have in common.

    >>> name_key(" Flow Duration") == name_key("flow_duration")
    True
    """
    return "".join(name.casefold().replace("_", " ").split())


def distinct_names(names: Iterable[object]) -> list[str]:
    """Names as trimmed text, with repeats numbered as pandas numbers them.

    >>> distinct_names([" a", "a", 7])
    ['a', 'a.1', '7']
    """
    repeats: Counter[str] = Counter()
    distinct: dict[str, None] = {}
    for name in names:
        candidate = stem = str(name).strip()
        while candidate in distinct:
            repeats[stem] += 1
            candidate = f"{stem}.{repeats[stem]}"
        distinct[candidate] = None
    return list(distinct)


def literal_name(name: str) -> str:
    """A name that Polars cannot take for a pattern. It still matches the original by name.

    >>> literal_name("^GET .*$"), literal_name("GET")
    ('^GET .*$ ', 'GET')
    """
    return f"{name} " if name == "*" or (name.startswith("^") and name.endswith("$")) else name


def header_names(names: Iterable[str]) -> list[str]:
    """As `distinct_names`, and blank ones are named as pandas names them."""
    named = (name.strip() or f"Unnamed: {at}" for at, name in enumerate(names))
    return list(map(literal_name, distinct_names(named)))


def find_column(columns: Iterable[str], name: str | None) -> str | None:
    columns = list(columns)
    if name is None or name in columns:
        return name
    key = name_key(name)
    return next((column for column in columns if name_key(column) == key), None)


def is_call_column(name: str) -> bool:
    return _CALLS.fullmatch(name_key(name)) is not None


def is_label_column(name: str) -> bool:
    return _LABEL.fullmatch(name_key(name)) is not None
