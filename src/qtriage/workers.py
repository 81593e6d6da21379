"""Running calls side by side, in one reused pool of one-thread processes.

The last bits of a large matrix product depend on how many threads shared it. So work whose bytes
must not depend on the machine's cores runs here, even with one job.
"""

import atexit
import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    CancelledError,
    Future,
    ThreadPoolExecutor,
    wait,
)
from contextlib import closing, contextmanager
from functools import partial
from importlib import import_module
from itertools import islice
from typing import Any, TypeVar, cast

from qtriage.clusters import Cluster, check_alike, joined
from qtriage.compilations import cache_settings
from qtriage.cores import POOL_SIZES, count_jobs, limit, limited_to
from qtriage.errors import QtriageError
from qtriage.progress import Progress
from qtriage.toolchain import Toolchain, local_toolchain

Result = TypeVar("Result")

_IDLE_SECONDS, _WATCH_SECONDS = 300, 0.5

_idle: list[Any] = []
"""Executors of one process each, so that the pool grows only as far as the work needs."""
atexit.register(_idle.clear)  # Collected any later, each prints an error.
_in_worker = False
_cluster: Cluster | None = None


def run_calls(
    calls: Iterable[Callable[[], Result]], jobs: int | None = None
) -> Iterator[tuple[int, Result]]:
    """Yield each call's position and result, as the calls finish.

    `calls` must be picklable, and is read only as workers fall free. Inside a worker they run in
    place. An error, Ctrl-C or leaving the loop early ends the calls that are still running.
    """
    if _in_worker:
        return ((position, call()) for position, call in enumerate(calls))
    if _cluster:
        expected = _cluster.toolchain
        return _cluster.run(partial(_relay, *numbered, expected) for numbered in enumerate(calls))
    return _run_here(enumerate(calls), count_jobs(jobs))


def run_all(
    calls: Iterable[Callable[[], Result]],
    jobs: int | None = None,
    progress: Progress | None = None,
    total: int = 1,
) -> list[Result]:
    """The results in the order of the calls. `progress` hears how many of `total` are done.

    >>> run_all([partial(pow, 2, 3), partial(pow, 3, 2)], jobs=1)
    [8, 9]
    """
    results = {}
    for position, result in run_calls(calls, jobs):
        results[position] = result
        if progress:
            progress(len(results), total)
    return [results[position] for position in range(len(results))]


def run_in_order(calls: Iterable[Callable[[], Result]]) -> Iterator[Result]:
    """Yield each result in its turn, from this machine's cores even where there is a cluster."""
    jobs = count_jobs(None)
    if jobs == 1 or _in_worker or multiprocessing.current_process().daemon:
        yield from (call() for call in calls)
        return
    early: dict[int, Result] = {}
    turn = 0
    with closing(_run_here(enumerate(calls), jobs)) as finished:
        for position, result in finished:
            early[position] = result
            while turn in early:
                yield early.pop(turn)
                turn += 1


def run_in_threads(
    calls: Sequence[Callable[[Progress | None], Result]],
    jobs: int | None,
    progress: Progress | None,
) -> list[Result]:
    """For a few calls whose libraries release the interpreter's lock, so that no process starts.

    The last call runs in this thread and reports its progress. If it fails or is interrupted, the
    others end at their next report. Each call has one core, so their number changes no result.
    """
    calls = [partial(_on_one_core, call) for call in calls]
    helpers = 0 if _in_worker else min(count_jobs(jobs), len(calls)) - 1
    if not helpers:
        return [call(progress) for call in calls]
    ended = threading.Event()

    def watch(done: int, total: int) -> None:
        if ended.is_set():
            raise CancelledError

    with ThreadPoolExecutor(helpers) as pool:
        try:
            others = [pool.submit(call, watch) for call in calls[:-1]]
            last = calls[-1](progress)
            return [*(other.result() for other in others), last]
        finally:
            ended.set()


def _on_one_core(call: Callable[[Progress | None], Result], progress: Progress | None) -> Result:
    with limited_to(1):
        return call(progress)


def warm_up(workers: int, module: str = "qtriage.qlearning.engine") -> None:
    """Have this many workers start and import `module`, while the caller does something else."""
    if _in_worker or _cluster or limit() == 1:
        return
    for worker in [_take() for _ in range(workers - len(_idle))]:
        _submit(worker, partial(_import, module))
        _idle.append(worker)


def toolchain() -> Toolchain:
    """The set-up on which calls run."""
    return _cluster.toolchain if _cluster else local_toolchain()


@contextmanager
def cluster(address: str) -> Iterator[None]:
    """In this block, calls go to the workers of the Dask scheduler at `address`."""
    global _cluster
    with joined(address) as theirs:
        outer, _cluster = _cluster, theirs
        try:
            yield
        finally:
            _cluster = outer


def _relay(position: int, call: Callable[[], Result], expected: Toolchain) -> tuple[int, Result]:
    """On a Dask worker, whose own threads are not pinned: hand the call to this machine's pool."""
    check_alike(expected, local_toolchain())  # It may have joined since the others were checked.
    # Dask marks its workers as daemons, which may have no children. Ours end with their parent.
    multiprocessing.current_process().daemon = False
    ((_, result),) = _run_here(iter([(position, call)]), jobs=1)
    return position, result


def _run_here(
    calls: Iterator[tuple[int, Callable[[], Result]]], jobs: int
) -> Generator[tuple[int, Result], None, None]:
    running: dict[Future[Result], tuple[int, Any]] = {}
    try:
        while True:
            for position, call in islice(calls, jobs - len(running)):
                worker = _take()
                running[_submit(worker, call)] = position, worker
            if not running:
                return
            # On Windows, Ctrl-C does not end a wait that has no time limit.
            while not (done := wait(running, _WATCH_SECONDS, FIRST_COMPLETED).done):
                pass
            future = done.pop()
            if isinstance(future.exception(), BrokenExecutor):
                message = "A worker process died, perhaps for want of memory. Try fewer jobs."
                raise QtriageError(message) from future.exception()
            position, worker = running.pop(future)
            _idle.append(worker)
            yield position, future.result()
    finally:
        for _, worker in running.values():
            worker.shutdown(kill_workers=True)


def _take() -> Any:
    # A pool of our own: joblib's runs one job in the calling process, and cannot pin XLA.
    from joblib.externals.loky import ProcessPoolExecutor

    try:
        return _idle.pop()
    except IndexError:
        # Loky renews a worker that has grown, loses no call by it, and warns all the same.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs", module="joblib")
        variables = {name.upper(): str(value) for name, value in cache_settings().items()}
        variables |= dict.fromkeys(POOL_SIZES, "1")
        return ProcessPoolExecutor(
            1, timeout=_IDLE_SECONDS, initializer=_start, initargs=(os.getpid(),), env=variables
        )


def _submit(worker: Any, call: Callable[[], Result]) -> Future[Result]:
    with _deaf_to_interrupts():
        future: Future[Result] = worker.submit(call)
    return future


@contextmanager
def _deaf_to_interrupts() -> Iterator[None]:
    """A process that starts in this block leaves Ctrl-C to its parent from its first moment."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _start(parent: int) -> None:
    global _in_worker
    _in_worker = True
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    atexit.register(os._exit, 0)  # The parent would wait while JAX's modules are torn down.
    threading.Thread(target=_follow, args=(parent,), daemon=True).start()


def _follow(parent: int) -> None:
    """A worker holds rows in its memory, so it must not outlive a parent that was killed."""
    if sys.platform == "win32":
        # There a process keeps its dead parent's id. Loky gives it a handle to wait on.
        cast(multiprocessing.process.BaseProcess, multiprocessing.parent_process()).join()
    else:
        while os.getppid() == parent:
            time.sleep(_WATCH_SECONDS)
    os._exit(1)


def _import(module: str) -> None:
    gc.disable()  # An import makes many objects and little garbage.
    try:
        import_module(module)
    finally:
        gc.freeze()
        gc.enable()
