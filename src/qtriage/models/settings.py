"""Users' settings, checked against a Struct that gives each one's type and range."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any, TypeVar

import msgspec
import numpy as np

from qtriage.errors import SettingsError

Checked = TypeVar("Checked", bound=msgspec.Struct)


def checked(settings: Mapping[str, Any], kind: type[Checked]) -> Checked:
    names = kind.__struct_fields__
    if name := min(settings.keys() - set(names), default=None):
        nearest = get_close_matches(name, names, n=1, cutoff=0)[0]
        raise SettingsError(f"Unknown setting {name!r}. Did you mean {nearest!r}?")
    try:
        return msgspec.convert(settings, kind)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$.")
        raise SettingsError(f"The setting {place.rstrip('`')} is not valid: {problem}.") from None


def given_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """None stands for the default."""
    return dict(plain({name: value for name, value in settings.items() if value is not None}))


def plain(value: Any) -> Any:
    """A setting in JSON's types, as a search over NumPy values or labels as keys would not give."""
    if isinstance(value, Mapping):
        return {
            str(key): plain(item)
            for key, item in sorted(value.items(), key=lambda pair: str(pair[0]))
        }
    if isinstance(value, list | tuple | np.ndarray):
        return [plain(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value
