"""Finding columns by name, whatever their case and spacing."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from functools import lru_cache

from qtriage.errors import DataError
from qtriage.readers.names import name_key

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_MISSING_SHOWN = 5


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
    spare = {name_key(column): column for column in present if column not in used}
    candidates = spare or {name_key(column): column for column in present}
    message = f"The {role} column {missing[0]!r} is missing."
    for key in get_close_matches(name_key(missing[0]), candidates, n=1, cutoff=0):
        message += f" The nearest name is {candidates[key]!r}."
    if others := missing[1:]:
        more = f" and {len(others) - _MISSING_SHOWN:,} more" * (len(others) > _MISSING_SHOWN)
        message += f" Also missing: {', '.join(map(repr, others[:_MISSING_SHOWN]))}{more}."
    raise DataError(message)
