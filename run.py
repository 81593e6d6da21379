"""Set up a virtual environment in .venv and run the demo, tests, linters or docs build in it.

Usage: python run.py demo | test [pytest's arguments] | test-baselines | lint | docs

It needs Python 3.11 or later with pip, and installs nothing outside .venv.
"""

import hashlib
import os
import subprocess
import sys
import venv
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
SCRIPTS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")

# For each task: what to install, and what to run.
TASKS = {
    "demo": (".", [["qtriage", "demo"]]),
    "test": (".[test]", [["pytest", "-n", "auto", "--maxprocesses", "4", "--dist", "loadfile"]]),
    "test-baselines": (
        ".[test-baselines]",
        [["pytest", "tests/baselines", "tests/cli/test_docs.py", "-k", "baselines"]],
    ),
    "lint": (
        ".[test,lint]",
        [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"]],
    ),
    "docs": (
        ".[docs]",
        [["sphinx-build", "--fail-on-warning", "--fresh-env", "--quiet", "docs", "build/docs"]],
    ),
}


def call(*command):
    if status := subprocess.call(command, cwd=ROOT):
        sys.exit(status)


def install(requirement):
    """Install the checkout, unless that was done here for this very pyproject.toml."""
    wanted = f"{ROOT} {requirement}".encode() + (ROOT / "pyproject.toml").read_bytes()
    done = ENVIRONMENT / f"installed-{hashlib.sha256(wanted).hexdigest()[:16]}"
    if done.exists():
        return
    print(f"Installing qtriage and its dependencies in {ENVIRONMENT}", file=sys.stderr)
    # Debian's Python cannot put pip into a new environment, so there the outer pip does the work.
    own_pip = find_spec("ensurepip") is not None
    if not any(ENVIRONMENT.glob("installed-*")):
        venv.create(ENVIRONMENT, with_pip=own_pip, symlinks=os.name != "nt")
    python = SCRIPTS / ("python.exe" if os.name == "nt" else "python")
    pip = [python, "-m", "pip"] if own_pip else [sys.executable, "-m", "pip", "--python", python]
    call(*pip, "install", "--quiet", "--disable-pip-version-check", "--editable", requirement)
    done.touch()


def main(task=None, *arguments):
    if task not in TASKS or sys.version_info < (3, 11):
        sys.exit(__doc__)
    requirement, commands = TASKS[task]
    install(requirement)
    for program, *options in commands:
        call(SCRIPTS / program, *options, *arguments)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)
