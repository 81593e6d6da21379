"""Column names: how two spellings match, and what some names tell."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from functools import lru_cache

from qtriage.errors import DataError
from qtriage.readers.table import FILE, HASHES, PROBLEM

_CALLS = re.compile(r"(api|call|syscall|import|trace|sequence)s?(call|sequence|list|id)?s?")
_LABEL = re.compile(r"labels?|class|family|category|target|type|y")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_NAMES_SHOWN = 5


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


@lru_cache(maxsize=64)
def name_words(name: str) -> str:
    """The words of a name, in lower case.

    >>> name_words("id.orig_h"), name_words("SrcIP")
    ('id orig h', 'src ip')
    """
    return " ".join(_WORD.findall(name)).lower()


def match_names(wanted: Iterable[str], present: Sequence[str]) -> dict[str, str]:
    """Map each wanted name to its column, leaving out those that have none."""
    exact, wanted = set(present), list(wanted)
    if exact.issuperset(wanted):
        return {name: name for name in wanted}
    spellings = defaultdict(list)
    taken = set(wanted)
    for column in present:
        if column not in taken:
            spellings[name_key(column)].append(column)
    found = {}
    for name in wanted:
        columns = [name] if name in exact else spellings[name_key(name)]
        if len(columns) > 1:
            raise DataError(f"The column {name!r} could be {columns[0]!r} or {columns[1]!r}.")
        if columns:
            found[name] = columns[0]
    return found


def require_names(wanted: Iterable[str], present: Sequence[str], role: str) -> list[str]:
    """The column for each wanted name. A missing one is an error that names the nearest."""
    wanted = [wanted] if isinstance(wanted, str) else list(wanted)
    found = match_names(wanted, present)
    missing = [name for name in wanted if name not in found]
    if not missing:
        return [found[name] for name in wanted]
    used = set(found.values())
    present = [column for column in present if column not in (FILE, HASHES, PROBLEM)]
    spare = {name_key(column): column for column in present if column not in used}
    candidates = spare or {name_key(column): column for column in present}
    message = f"The {role} column {missing[0]!r} is missing."
    if nearest := get_close_matches(name_key(missing[0]), candidates, n=1, cutoff=0):
        message += f" The nearest name is {candidates[nearest[0]]!r}."
    if others := missing[1:]:
        message += f" Also missing: {some_names(others)}."
    raise DataError(message)


def find_column(columns: Iterable[str], name: str | None) -> str | None:
    return None if name is None else match_names([name], list(columns)).get(name)


def some_names(names: Sequence[str]) -> str:
    """The first few, for a message."""
    shown = ", ".join(map(repr, names[:_NAMES_SHOWN]))
    return f"{shown} and {len(names) - _NAMES_SHOWN:,} more" if names[_NAMES_SHOWN:] else shown


def is_call_column(name: str) -> bool:
    return _CALLS.fullmatch(name_key(name)) is not None


def is_label_column(name: str) -> bool:
    """Whether the whole name is one that a table's label usually has."""
    return _LABEL.fullmatch(name_key(name)) is not None


def usual_target(names: Iterable[str]) -> str | None:
    """The only column that has one of the label's usual names."""
    usual = [name for name in names if name_key(name) in ("label", "labels", "class", "target")]
    return usual[0] if len(usual) == 1 else None
