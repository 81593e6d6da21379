"""How many cores a run may use, and the threads that it runs on them."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from qtriage.blas import one_blas_thread
from qtriage.errors import SettingsError

Item = TypeVar("Item")
Result = TypeVar("Result")

POOL_SIZES = (
    "PJRT_NPROC",  # The only setting that pins the size of XLA's thread pool.
    "MKL_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "POLARS_MAX_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
"""The libraries read these as they load, so they serve only a process of our own."""

_limit: ContextVar[int | None] = ContextVar("limit", default=None)


def limit() -> int | None:
    """The cores that this run was given; None for all."""
    return _limit.get()


def count_jobs(jobs: int | None) -> int:
    """As in scikit-learn, -1 is one for each core and -2 one fewer. None is the run's limit."""
    if jobs == 0:
        raise SettingsError("The number of jobs must be 1 or more, or -1 for one on each core.")
    jobs = jobs or limit() or -1
    if jobs > 0:
        return jobs
    from joblib import cpu_count

    return max(1, int(cpu_count()) + 1 + jobs)


@contextmanager
def limited_to(jobs: int | None) -> Iterator[None]:
    """In this block, qtriage keeps to that many cores."""
    if jobs in (None, -1):
        yield
        return
    before = _limit.set(count_jobs(jobs))
    try:
        with one_blas_thread():
            yield
    finally:
        _limit.reset(before)


def map_in_threads(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """For work in NumPy or Polars, which release the interpreter's lock."""
    import polars as pl

    threads = min(limit() or pl.thread_pool_size(), len(items))
    if threads < 2:
        return list(map(function, items))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, items))


def map_while_reading(
    work: Callable[[Item], Result], batches: Iterable[Item]
) -> Generator[Result, None, None]:
    """Work on each batch while the next is read. No third is held, since batches are large."""
    with helper_thread() as helper:
        running: Future[Result] | None = None
        for batch in batches:
            finished = [running.result()] if running else []
            running = helper.submit(work, batch)
            yield from finished
        if running:
            yield running.result()


def helper_thread() -> Executor:
    """For work beside the caller's own. On one core, it is done as it is handed over."""
    return _InPlace() if limit() == 1 else ThreadPoolExecutor(1)


class _InPlace(Executor):
    def submit(
        self, call: Callable[..., Result], /, *arguments: Any, **options: Any
    ) -> Future[Result]:
        future: Future[Result] = Future()
        future.set_result(call(*arguments, **options))
        return future
