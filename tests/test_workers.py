import os
import signal
import subprocess
import sys
import time
from functools import partial

import pytest

from qtriage.cores import count_jobs
from qtriage.errors import QtriageError
from qtriage.workers import run_all, run_calls

BUSY_PARENT = """
import os, signal, time
from functools import partial
from qtriage.workers import run_all
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits none.
try:
    print(*run_all([os.getpid]), flush=True)
    run_all([partial(time.sleep, 60)] * 2, jobs=2)
except KeyboardInterrupt:
    pass
"""


def test_one_job_runs_in_a_reused_pinned_process():
    count_jobs(None)  # It imports joblib, which sets a variable of its own.
    before = dict(os.environ)
    first, second, threads = run_all([os.getpid, os.getpid, partial(os.getenv, "PJRT_NPROC")], 1)
    assert first == second != os.getpid()
    assert (threads, dict(os.environ)) == ("1", before)


def test_results_come_as_they_finish():
    run_all([os.getpid] * 2, jobs=2)
    calls = [partial(time.sleep, 2), partial(abs, -3)]
    assert list(run_calls(calls, jobs=2)) == [(1, 3), (0, None)]


def test_calls_from_a_worker_run_in_it():
    outer, (inner,) = run_all([os.getpid, partial(run_all, [os.getpid])], jobs=1)
    assert outer == inner


def test_the_pool_outlives_an_error_and_a_dead_worker():
    with pytest.raises(ZeroDivisionError):
        run_all([partial(divmod, 1, 0)])
    with pytest.raises(QtriageError, match="worker process died"):
        run_all([partial(os._exit, 1)])
    assert run_all([partial(abs, -1)]) == [1]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
@pytest.mark.parametrize("ending", ["Ctrl-C", "kill"])
def test_workers_end_with_their_parent(ending):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", BUSY_PARENT], process_group=0, **pipes) as parent:
        parent.stdout.readline()
        time.sleep(0.15)  # The second worker is now starting.
        os.killpg(parent.pid, signal.SIGINT) if ending == "Ctrl-C" else parent.kill()
        # The workers share these pipes, which therefore close only when all have ended.
        errors = parent.communicate(timeout=40)[1]
    assert "Traceback" not in errors
