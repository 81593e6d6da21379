"""Getting the engine ready in the commands that train."""

import signal


def start_engine() -> None:
    """Load JAX and turn on its cache of compilations.

    Ctrl-C waits until then: inside JAX's import it can be swallowed, or crash the interpreter.
    """
    interrupts: list[int] = []
    handler = signal.signal(signal.SIGINT, lambda number, _: interrupts.append(number))
    try:
        import qtriage.qlearning.engine  # noqa: F401
        from qtriage.qlearning.compilations import cache_compilations
    finally:
        signal.signal(signal.SIGINT, handler)
    if interrupts:
        signal.raise_signal(signal.SIGINT)
    cache_compilations()
