"""Limits on a connection, which uvicorn lacks: a client that stalls must not hold memory."""

import asyncio
from http import HTTPStatus
from typing import Any

import msgspec
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MOST_CONNECTIONS = 1024
HEADER_BYTES = 2**16


class Connection(HttpToolsProtocol):
    """The client has so many seconds to send each request, and as many to take its answer."""

    def __init__(self, seconds: float, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._seconds, self._unanswered, self._header_bytes = seconds, False, 0
        self._clock: asyncio.TimerHandle | None = None

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._start_clock()
        if len(self.connections) > MOST_CONNECTIONS:
            self._refuse(HTTPStatus.SERVICE_UNAVAILABLE, "Too many connections are open.")

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_clock()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._header_bytes += len(data)  # The callbacks below clear it.
        super().data_received(data)
        if self._header_bytes > HEADER_BYTES:
            detail = f"The headers are over the limit of {HEADER_BYTES:,} bytes."
            self._refuse(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE, detail)

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._unanswered = True
        self._start_clock()

    def on_body(self, body: bytes) -> None:
        self._header_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._header_bytes = 0
        if self._unanswered:  # Scoring is not the client's time.
            self._stop_clock()
        super().on_message_complete()

    def on_response_complete(self) -> None:
        self._unanswered = False
        self._start_clock()
        super().on_response_complete()

    def _start_clock(self) -> None:
        self._stop_clock()
        self._clock = self.loop.call_later(self._seconds, self._time_out)

    def _stop_clock(self) -> None:
        if self._clock:
            self._clock.cancel()

    def _time_out(self) -> None:
        # Closing would wait for ever for a client that does not read.
        if self.transport.get_write_buffer_size() or not self._unanswered:
            self.transport.abort()
        else:
            detail = f"The request took over {self._seconds:g} seconds to arrive."
            self._refuse(HTTPStatus.REQUEST_TIMEOUT, detail)

    def _refuse(self, status: HTTPStatus, detail: str) -> None:
        if self.transport.is_closing():
            return
        body = msgspec.json.encode({"detail": detail})
        head = (
            f"HTTP/1.1 {status.value} {status.phrase}\r\ncontent-type: application/json\r\n"
            f"content-length: {len(body)}\r\nconnection: close\r\n\r\n"
        )
        self.transport.write(head.encode() + body)
        self.transport.close()
