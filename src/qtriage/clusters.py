"""A Dask cluster, whose machines are checked before any of them is sent a row."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

from qtriage.errors import QtriageError, SettingsError, how_to_install
from qtriage.toolchain import Toolchain, differences, local_toolchain

Result = TypeVar("Result")

_PATIENCE_SECONDS = 30
_DASK = "dask", "distributed"
_TLS_VARIABLES = (
    "DASK_DISTRIBUTED__COMM__TLS__CA_FILE, DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT and "
    "DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY"
)


@dataclass(frozen=True)
class Cluster:
    client: Any
    toolchain: Toolchain
    """The set-up that all its workers have."""

    def run(self, calls: Iterator[Callable[[], Result]]) -> Iterator[Result]:
        """Yield the results as they come. Two calls for each thread are under way at a time."""
        from distributed import as_completed

        # Not through joblib, which runs the calls here if the cluster has only one thread.
        running = as_completed(loop=self.client.loop)
        try:
            while True:
                threads = sum(self.client.nthreads().values()) or 1
                for call in islice(calls, max(0, 2 * threads - running.count())):
                    # The scheduler keeps a whole call. Scattered rows would die with a worker.
                    running.add(self.client.submit(call, pure=False))
                if running.is_empty():
                    return
                yield next(running).result()
        finally:
            if left := list(running.futures):
                self.client.cancel(left)


@contextmanager
def joined(address: str) -> Iterator[Cluster]:
    try:
        import distributed
    except ImportError:
        raise SettingsError(f"A cluster needs Dask. {how_to_install('cluster')}") from None
    with ExitStack() as stack:
        with _failing_as(address):
            _check_dask(address)
            client = stack.enter_context(distributed.Client(address))
            _wait_for_a_worker(client, address)
            _check_dask(address)  # The workers may have come only now.
            theirs = _checked_toolchain(client, address)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # It is a shard's rows.
            yield Cluster(client, theirs)


def check_alike(expected: Toolchain, found: Toolchain, worker: str = "one of them") -> None:
    if causes := differences(expected, found):
        raise SettingsError(
            f"The cluster's workers must be alike, but on {worker} {'; '.join(causes)}."
        )


@contextmanager
def _failing_as(address: str) -> Iterator[None]:
    from distributed.comm.core import CommClosedError

    try:
        yield
    except QtriageError:
        raise
    except CommClosedError as error:
        advice = (
            f"Its certificate and yours must come from one authority: check {_TLS_VARIABLES}."
            if address.startswith("tls://")
            else "If it uses TLS, give an address that starts with tls://."
        )
        message = f"No connection could be agreed with a scheduler at {address}. {advice}"
        raise SettingsError(message) from error
    except (OSError, ValueError, RuntimeError) as error:
        cause = str(error) or "it does not answer"
        raise SettingsError(f"No Dask scheduler can be reached at {address}: {cause}") from error


def _check_dask(address: str) -> None:
    """Dask's protocol changes between versions, and Dask itself only warns of a mismatch."""
    from distributed.versions import get_versions

    ours = get_versions()["packages"]
    for machine, versions in _ask_versions(address).items():
        theirs = versions["packages"]
        for name in _DASK:
            if theirs.get(name) != ours[name]:
                raise SettingsError(
                    f"{machine} has {name} {theirs.get(name)}, and this machine has {ours[name]}. "
                    "Install one version of Dask on every machine, and restart the cluster."
                )


def _ask_versions(address: str) -> dict[str, Any]:
    """By bare requests, since a client's greeting to another version can end in a TypeError."""
    import asyncio

    import distributed
    from distributed.utils import LoopRunner

    connection = _connection_settings(address)

    async def ask() -> dict[str, Any]:
        async with (
            asyncio.timeout(2 * _PATIENCE_SECONDS),
            distributed.rpc(address, connection_args=connection) as scheduler,
        ):
            found = {f"The scheduler at {address}": await scheduler.versions()}
            workers = await scheduler.broadcast(msg={"op": "versions"}, on_error="ignore")
            return found | {f"The worker at {name}": workers[name] for name in sorted(workers)}

    runner = LoopRunner()  # A thread of its own: a notebook's is running a loop already.
    runner.start()
    try:
        answers: dict[str, Any] = runner.run_sync(ask)
        return answers
    finally:
        runner.stop()


def _connection_settings(address: str) -> dict[str, Any]:
    from distributed import Security

    try:
        settings: dict[str, Any] = Security().get_connection_args("client")
    except OSError as error:
        raise SettingsError(f"Cannot load the files in {_TLS_VARIABLES}: {error}") from error
    if address.startswith("tls://") and settings["ssl_context"] is None:
        raise SettingsError(f"{address} needs a certificate. Name its files in {_TLS_VARIABLES}.")
    return settings


def _wait_for_a_worker(client: Any, address: str) -> None:
    try:
        client.wait_for_workers(1, timeout=_PATIENCE_SECONDS)
    except TimeoutError:
        raise SettingsError(
            f"No worker joined the scheduler at {address} in {_PATIENCE_SECONDS} seconds. "
            "Start one, with the scheduler's version of Dask."
        ) from None


def _checked_toolchain(client: Any, address: str) -> Toolchain:
    """The scheduler needs qtriage too, because it unpickles the calls that it passes on."""
    try:
        scheduler = client.run_on_scheduler(local_toolchain)
    except ImportError as error:
        scheduler = error
    _check_qtriage(f"The scheduler at {address}", scheduler)
    workers: dict[str, Any] = client.run(local_toolchain, on_error="return")
    if not workers:
        raise SettingsError(f"The scheduler at {address} has lost its workers.")
    first: Toolchain = workers[min(workers)]
    for name in sorted(workers):
        _check_qtriage(f"The worker at {name}", workers[name])
        check_alike(first, workers[name], name)
    return first


def _check_qtriage(machine: str, found: Toolchain | Exception) -> None:
    ours = local_toolchain()["qtriage"]
    if isinstance(found, Exception):
        fault = f"cannot run qtriage ({found})"
    elif found["qtriage"] != ours:
        fault = f"has qtriage {found['qtriage']}, and this machine has {ours}"
    else:
        return
    raise SettingsError(
        f"{machine} {fault}. Every machine needs the same one. {how_to_install('cluster')}"
    )
