"""Timing side by side, and the form of a result."""

import statistics
import subprocess
import time
from collections.abc import Callable
from functools import partial


def command(program: list[str], *arguments: object) -> Callable[[], object]:
    return partial(subprocess.run, [*program, *arguments], check=True, capture_output=True)


def median_seconds(*calls: Callable[[], object], runs: int = 3) -> list[float]:
    """The median time of each call. They take turns, so that a slow spell hits them alike."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(runs):
        for call, taken in zip(calls, times, strict=True):
            began = time.perf_counter()
            call()
            taken.append(time.perf_counter() - began)
    return [statistics.median(taken) for taken in times]


def result(
    row: str, case: str, ours: float, peer: float | None, unit: str, target: str = ""
) -> dict:
    """`ratio` is how many times faster we are for seconds and rates, and None for the rest."""
    ratio = None
    if peer is not None and (unit == "s" or unit.endswith("/s")):
        ratio = peer / ours if unit == "s" else ours / peer
    return {
        "row": row,
        "case": case,
        "ours": ours,
        "peer": peer,
        "unit": unit,
        "ratio": ratio,
        "target": target,
    }
