"""Listening on an address."""

import socket
from collections.abc import Callable
from functools import partial
from typing import Any

import uvicorn

from qtriage.errors import SettingsError
from qtriage.server.app import create_app
from qtriage.server.connections import Connection
from qtriage.server.guard import Guard
from qtriage.server.watching import WatchedModel

_LAST_REQUESTS_SECONDS = 10


def serve(
    model: WatchedModel, host: str, port: int, guard: Guard, tell: Callable[[str], None]
) -> None:
    """Answer requests until a signal ends the process."""
    connection: Any = partial(Connection, guard.timeout)
    config = uvicorn.Config(
        create_app(model, guard),
        http=connection,
        lifespan="off",
        ws="none",
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=_LAST_REQUESTS_SECONDS,
    )
    with _listener(host, port) as listener:
        name = f"[{host}]" if ":" in host else host
        tell(f"Serving {model.path} on http://{name}:{listener.getsockname()[1]}")
        uvicorn.Server(config).run([listener])


def _listener(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise SettingsError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
