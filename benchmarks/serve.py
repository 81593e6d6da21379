"""Single-row requests on loopback, against FastAPI around XGBoost, and across a `forget`."""

import json
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from hashlib import sha256
from http.client import HTTPConnection, HTTPException
from itertools import cycle, islice
from pathlib import Path
from threading import Event

import numpy as np

from benchmarks.measuring import median_seconds, result
from benchmarks.predict import OURS, PEER, save_models
from benchmarks.tasks import load_task
from qtriage import ShardedClassifier

CLIENTS = 4
MOST_REQUESTS, MOST_SECONDS = 20_000, 120
"""The bounds of one client."""


def run(quick: bool) -> list[dict]:
    with tempfile.TemporaryDirectory() as name:
        save_models(folder := Path(name))
        return [rate(folder, 50 if quick else 200, 1 if quick else 3), across_a_forget(folder)]


def rate(folder: Path, each: int, runs: int) -> dict:
    def load(port: int, requests: int) -> None:
        with ThreadPoolExecutor(CLIENTS) as clients:
            if not all(map(all, clients.map(partial(client, port), [requests] * CLIENTS))):
                raise RuntimeError("A request failed.")

    with (
        serving(*OURS, "serve", folder, "--port", "0") as ours,
        serving(*PEER, "serve", folder) as peer,
    ):
        median_seconds(partial(load, ours, 10), partial(load, peer, 10), runs=1)
        seconds = median_seconds(partial(load, ours, each), partial(load, peer, each), runs=runs)
    rates = (CLIENTS * each / taken for taken in seconds)
    return result("serve", f"single rows, {CLIENTS} clients", *rates, "requests/s", "2x")


def across_a_forget(folder: Path) -> dict:
    task, folder, done = load_task("nsl-kdd"), folder / "sharded", Event()
    ids = np.arange(len(task.y))
    ShardedClassifier(n_shards=5).fit(task.X, task.y, ids=ids).save(folder)
    forget = [*OURS, "forget", folder, "--ids", "-"]
    with (
        serving(*OURS, "serve", folder, "--port", "0") as port,
        ThreadPoolExecutor(CLIENTS) as pool,
    ):
        answers = client(port, 1)
        loads = [pool.submit(client, port, MOST_REQUESTS, done.is_set) for _ in range(CLIENTS)]
        try:
            subprocess.run(forget, input=b"0\n", check=True, capture_output=True)
            (after,) = client(port, 1)
        finally:
            done.set()
        answers += [model for load in loads for model in load.result()]
    if not answers[0] != after == sha256((folder / "model.safetensors").read_bytes()).hexdigest():
        raise RuntimeError("The request after the forget did not get the new model.")
    case = f"failed requests, of {len(answers):,} across a forget, 5 shards"
    return result("serve", case, answers.count(None), None, "requests", "0")


def client(port: int, requests: int, stop: Callable[[], bool] = bool) -> list[str | None]:
    """For each request, the model that answered, or None if it failed."""
    rows = load_task("nsl-kdd").X_test.head(200).to_dict("records")
    answers, deadline = [], time.monotonic() + MOST_SECONDS
    with closing(HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        for body in islice(cycle(map(json.dumps, rows)), requests):
            try:
                connection.request(
                    "POST", "/predict", body.encode(), {"Content-Type": "application/json"}
                )
                response = connection.getresponse()
                sound = b'"prediction"' in response.read() and response.status == 200
                answers.append(response.getheader("X-Model", "peer") if sound else None)
            except (OSError, HTTPException):
                connection.close()
                answers.append(None)
            if stop() or time.monotonic() > deadline:
                break
    return answers


@contextmanager
def serving(*command: object) -> Iterator[int]:
    """Yield the port of a server, which prints its address first."""
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield int(server.stderr.readline().rpartition(":")[2])
        finally:
            server.terminate()
