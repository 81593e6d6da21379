"""Holding BLAS to one thread while our own threads use the cores.

Its threads would share only the matrix products, and then spin beside the other work.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock

_lock, _limit, _holders = Lock(), ExitStack(), 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS has one setting for the process, so the last of overlapping callers restores it."""
    global _holders
    from threadpoolctl import threadpool_limits

    with _lock:
        if not _holders:
            _limit.enter_context(threadpool_limits(1, "blas"))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _limit.close()
