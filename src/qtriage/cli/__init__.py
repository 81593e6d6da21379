"""The command: parse, call, print."""

import argparse
import atexit
import gc
import os
import signal
import sys
import threading

from qtriage.cores import POOL_SIZES, count_jobs
from qtriage.errors import QtriageError

_INTERRUPTED = 130


def main() -> None:
    """Run the command. Whatever the user can fix ends in one message and no traceback."""
    sys.unraisablehook = _repeat_interrupt
    # Imports make a million objects and next to no garbage. Do not search them over and over.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    try:
        _size_thread_pools(sys.argv[1:])
        # Imported here, so that Ctrl-C is clean while the libraries load.
        from qtriage.cli.app import app_for

        try:
            app_for(sys.argv[1:])(prog_name="qtriage")
        finally:
            print(end="", flush=True)
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except QtriageError as error:
        _fail(str(error), error.exit_code)
    except OSError as error:
        _abandon_unwritable_output()
        place = error.filename2 or error.filename
        _fail(f"{place}: {error.strerror}" if place else error.strerror or str(error), 1)
    except MemoryError:
        _fail("Out of memory.", 1)


def _size_thread_pools(arguments: list[str]) -> None:
    """Libraries size their thread pools as they load, which is before Typer reads `--jobs`."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("--jobs", type=int)
    try:
        jobs = parser.parse_known_args(arguments)[0].jobs
    except argparse.ArgumentError:  # Typer will say what is wrong.
        return
    if jobs is not None and "numpy" not in sys.modules:
        os.environ.update(dict.fromkeys(POOL_SIZES, str(count_jobs(jobs))))


def _repeat_interrupt(unraisable: "sys.UnraisableHookArgs") -> None:
    """Python drops a Ctrl-C that lands in a garbage collector's callback, and JAX installs one."""
    if isinstance(unraisable.exc_value, KeyboardInterrupt):
        threading.Timer(0.01, signal.raise_signal, [signal.SIGINT]).start()
    else:
        sys.__unraisablehook__(unraisable)


def _abandon_unwritable_output() -> None:
    """Python would try it again as it exits, and then end with a traceback and the code 120."""
    try:
        print(end="", flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _fail(message: str, exit_code: int) -> None:
    from qtriage.cli.terminal import tell

    tell(f"Error: {message}")
    sys.exit(exit_code)
