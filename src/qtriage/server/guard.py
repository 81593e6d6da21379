"""Who may ask, and how much they may send."""

import asyncio
import ipaddress
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect

from qtriage.errors import SettingsError

SHORTEST_TOKEN = 16
SMALL_BODY, LARGE_BODIES = 2**16, 16
"""Of bodies over that many bytes, so many are held at once. Others wait, unread."""


@dataclass(frozen=True)
class Guard:
    token: str | None
    max_body: int
    """In bytes."""
    timeout: float
    """The seconds in which a request must arrive."""
    _room: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(LARGE_BODIES))

    def __post_init__(self) -> None:
        token = self.token
        if token is not None and not (
            len(token) >= SHORTEST_TOKEN and token.isascii() and token.isprintable()
        ):
            raise SettingsError(
                f"A token is one line of {SHORTEST_TOKEN} ASCII characters or more."
            )

    def check_address(self, host: str) -> None:
        if self.token is None and not is_loopback(host):
            raise SettingsError(
                f"Other machines could reach {host!r}, so it needs a token: set QTRIAGE_TOKEN, or "
                "give --token-file."
            )

    def admit(self, request: Request) -> None:
        if self.token is None:
            # A web page can point its own name at 127.0.0.1, and the browser then sends that name.
            if not is_loopback(_host_name(request.headers.get("host", ""))):
                raise HTTPException(403, "Without a token, the Host header must be a local one.")
            return
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        right = secrets.compare_digest(given.strip().encode(), self.token.encode())
        if scheme.lower() != "bearer" or not right:
            message = "The Authorization header must be 'Bearer' and the token."
            raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})

    @asynccontextmanager
    async def body(self, request: Request) -> AsyncIterator[bytes]:
        """The body of an admitted request, which counts as held until the block ends."""
        self.admit(request)
        self._check_size(int(request.headers.get("content-length", 0)))
        body, large = bytearray(), False
        try:
            async for chunk in request.stream():
                body += chunk
                self._check_size(len(body))
                if len(body) > SMALL_BODY and not large:
                    large = await self._room.acquire()
            whole = bytes(body)
            body.clear()
            yield whole
        except ClientDisconnect:
            raise HTTPException(400, "The body was cut short.") from None
        finally:
            body.clear()  # An error's traceback would keep it until the next collection.
            if large:
                self._room.release()

    def _check_size(self, size: int) -> None:
        if size > self.max_body:
            raise HTTPException(413, f"The body is over the limit of {self.max_body:,} bytes.")


def is_loopback(host: str) -> bool:
    """
    >>> [is_loopback(host) for host in ("127.0.0.1", "::1", "localhost", "0.0.0.0", "")]
    [True, True, True, False, False]
    """
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _host_name(header: str) -> str:
    try:
        return urlsplit(f"//{header}").hostname or ""
    except ValueError:
        return ""
