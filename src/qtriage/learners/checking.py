"""Users' settings, checked against a Struct that gives each one's type and range."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any, TypeVar

import msgspec

from qtriage.errors import SettingsError

Checked = TypeVar("Checked", bound=msgspec.Struct)


def checked(settings: Mapping[str, Any], kind: type[Checked]) -> Checked:
    names = kind.__struct_fields__
    for name in sorted(settings.keys() - set(names)):
        nearest = get_close_matches(name, names, n=1, cutoff=0)[0]
        raise SettingsError(f"Unknown setting {name!r}. Did you mean {nearest!r}?")
    try:
        return msgspec.convert(settings, kind)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$.")
        raise SettingsError(f"The setting {place.rstrip('`')} is not valid: {problem}.") from None


def checked_seed(seed: int) -> int:
    if not 0 <= seed < 2**63:
        raise SettingsError(f"The seed must be from 0 to 2**63 - 1, not {seed}.")
    return int(seed)
