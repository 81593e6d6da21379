"""Run benchmarks and print their figures as a Markdown table.

Set QTRIAGE_DATA and QTRIAGE_TASKS as docs/benchmarks.md says, and leave the machine idle.
"""

import argparse
import compileall
import json
import subprocess
import sys
from importlib import import_module

import qtriage

NAMES = ["quality", "traces", "fit", "engine", "gpu", "sharding", "forget"]
NAMES += ["read", "predict", "serve", "memory", "decisions", "shapes", "commands"]
NAMES += ["queues", "labelling", "doubtful_labels", "novelty", "drift"]


def cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 100 else f"{value:.3f}" if value < 1 else f"{value:.2f}"
    return "" if value is None else str(value)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)}")
    parser.add_argument("--quick", action="store_true", help="fewer seeds, runs and rows")
    parser.add_argument("--json", action="store_true", help="JSON Lines, from this process")
    asked = parser.parse_args()
    if unknown := set(asked.names) - set(NAMES):
        parser.error(f"unknown benchmark {min(unknown)!r}")

    # As pip has done for the peers. A checkout without bytecode pays for it in each command.
    compileall.compile_dir(qtriage.__path__[0], quiet=1)
    if asked.json:
        for name in asked.names or NAMES:
            for row in import_module(f"benchmarks.{name}").run(asked.quick):
                print(json.dumps(row), flush=True)
        return
    columns = ["row", "case", "ours", "peer", "unit", "ratio", "target"]
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|", flush=True)
    for name in asked.names or NAMES:
        # A process each, so that none inherits another's threads, workers or compilations.
        command = [sys.executable, "-m", "benchmarks", name, "--json", *["--quick"] * asked.quick]
        lines = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()
        for row in map(json.loads, lines):
            print(f"| {' | '.join(cell(row[column]) for column in columns)} |", flush=True)


if __name__ == "__main__":
    main()
