"""Clients that stall, each on a server that the test starts on the loopback address."""

import asyncio
import json
import socket
from contextlib import AsyncExitStack
from types import SimpleNamespace

import pytest

from qtriage.errors import DataError
from qtriage.models.file import read_model
from qtriage.server.guard import LARGE_BODIES, SMALL_BODY, Guard
from qtriage.server.records import RecordScorer

HEAD = b"POST /predict HTTP/1.1\r\nhost: localhost\r\n"


@pytest.fixture(scope="module")
def ask(serving, model):
    with serving(model, "--timeout", 1) as ask:
        assert ask("/health").status == 200
        yield ask


def stalled(ask, data):
    client = socket.create_connection(("127.0.0.1", ask.args[0]), timeout=60)
    client.sendall(data)
    return client


def status_at_close(client):
    with client, client.makefile("rb") as answer:
        return answer.read()[9:12].decode()


def test_a_client_that_stalls_anywhere_is_cut_off_and_others_are_served(ask, flows):
    body = HEAD + b"content-length: 900000\r\n\r\n" + b" " * 100_000
    refused = b"POST /predict HTTP/1.1\r\nhost: elsewhere\r\ncontent-length: 9\r\n\r\n "
    clients = [stalled(ask, data) for data in (b"", HEAD, refused, *[body] * LARGE_BODIES)]
    assert ask("/predict", flows.row(0, named=True)).status == 200
    assert list(map(status_at_close, clients)) == ["", "408", "403", *["408"] * LARGE_BODIES]
    assert len(json.dumps(flows.to_dicts())) > SMALL_BODY
    assert len(ask("/predict/batch", flows.to_dicts()).json()) == flows.height


def test_headers_cannot_grow_without_end(ask):
    assert status_at_close(stalled(ask, (HEAD + b"filler: ").ljust(2**16 + 1, b"x"))) == "431"


def test_a_large_body_waits_unread_until_there_is_room_and_a_small_one_never_waits():
    guard, read = Guard(None, 2**20, 30), []

    def request(*sizes):
        async def stream():
            for size in sizes:
                read.append(size)
                yield b" " * size

        return SimpleNamespace(headers={"host": "localhost"}, stream=stream)

    async def size_of(*sizes):
        async with guard.body(request(*sizes)) as body:
            return len(body)

    async def clients():
        async with AsyncExitStack() as held:
            for _ in range(LARGE_BODIES):
                await held.enter_async_context(guard.body(request(SMALL_BODY + 1)))
            waiting = asyncio.create_task(size_of(SMALL_BODY + 1, 7))
            await asyncio.sleep(0)
            assert (await size_of(5), waiting.done(), 7 in read) == (5, False, False)
        assert await waiting == SMALL_BODY + 8

    asyncio.run(asyncio.wait_for(clients(), 60))


def test_a_batch_is_limited_by_its_probabilities(model, flows, monkeypatch):
    monkeypatch.setattr("qtriage.server.records.MOST_PROBABILITIES", 50)
    with pytest.raises(DataError, match="11 rows, and the limit is 10"):
        RecordScorer(read_model(model)).score_many(flows.head(11).write_json().encode())
