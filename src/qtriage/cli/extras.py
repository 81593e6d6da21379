"""The commands whose libraries are optional."""

from collections.abc import Iterator
from contextlib import contextmanager

from qtriage.errors import SettingsError


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Around the imports that need an extra."""
    try:
        yield
    except ModuleNotFoundError as error:
        message = f"This command needs {error.name}: pip install 'qtriage[{extra}]'."
        raise SettingsError(message) from None
