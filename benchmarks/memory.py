"""Peak memory of `train` and `predict` on ten million flow rows. Linux only."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.measuring import result
from benchmarks.tasks import task_file

COMMAND = """
import atexit, re, sys
from qtriage.cli import main
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]))
main()
"""


def measure(case: str, target: str, *arguments: object) -> list[dict]:
    began = time.perf_counter()
    command = [sys.executable, "-c", COMMAND, *map(str, arguments)]
    printed = subprocess.run(command, check=True, capture_output=True).stdout
    return [
        result("memory", case, int(printed.split()[-1]) * 1024 / 1e9, None, "GB", target),
        result("memory", case, time.perf_counter() - began, None, "s"),
    ]


def run(quick: bool) -> list[dict]:
    header, body = task_file("nsl-kdd", "train").read_bytes().split(b"\n", 1)
    copies = 16 if quick else 80
    size = f"{copies * len(body.splitlines()):,} rows"
    with tempfile.TemporaryDirectory() as folder:
        flows, model = Path(folder, "flows.csv"), Path(folder, "model")
        with flows.open("wb") as file:
            file.writelines([header, b"\n", *[body] * copies])
        return [
            *measure(f"train, {size}", "4 GB", "train", flows, "-o", model),
            *measure(f"predict, {size}", "1 GB", "predict", model, flows, "-o", f"{model}.csv"),
        ]
