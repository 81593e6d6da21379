"""The imports that need care: JAX's, and those of the extras."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from qtriage.errors import SettingsError, how_to_install


def start_engine() -> None:
    """Load JAX and turn on its cache of compilations.

    Ctrl-C waits until then: inside JAX's import it can be swallowed, or crash the interpreter.
    """
    interrupts: list[int] = []
    handler = signal.signal(signal.SIGINT, lambda number, _: interrupts.append(number))
    try:
        import qtriage.qlearning.engine  # noqa: F401
        from qtriage.compilations import cache_compilations
    finally:
        signal.signal(signal.SIGINT, handler)
    if interrupts:
        signal.raise_signal(signal.SIGINT)
    cache_compilations()


@contextmanager
def without_scikit_learn() -> Iterator[None]:
    """XGBoost imports scikit-learn if it can, which takes five times as long as XGBoost itself."""
    hidden = sys.modules.setdefault("sklearn", None) is None  # type: ignore[arg-type]
    try:
        yield
    finally:
        if hidden:
            del sys.modules["sklearn"]


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Around the imports that need an extra."""
    try:
        yield
    except ModuleNotFoundError as error:
        message = f"This command needs {error.name}. {how_to_install(extra)}"
        raise SettingsError(message) from None
