"""A real Dask scheduler and two worker processes, on the loopback address alone."""

import os
import socket
import subprocess
import sys
from functools import partial

import pytest

from qtriage import DQNClassifier, ShardedClassifier, workers
from qtriage.data.roles import ColumnChoice, assign_roles
from qtriage.data.synthetic import synthetic_flows
from qtriage.errors import SettingsError
from qtriage.pipeline.fitting import fit
from qtriage.readers import ReadOptions, Table

distributed = pytest.importorskip("distributed")

SHARDED = ShardedClassifier(DQNClassifier(steps=12), 8, rare_rows=0, n_jobs=1).specification()


@pytest.fixture(scope="module")
def scheduler():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=2, **options) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def rows():
    flows = synthetic_flows().gather_every(20).rename({"row": "id"})
    return assign_roles(Table(flows, "csv"), ReadOptions(), ColumnChoice())


def test_the_bytes_equal_the_local_ones_though_a_worker_is_killed(scheduler, rows, tmp_path):
    fit(SHARDED, rows).save(tmp_path / "here")
    victim = scheduler.workers[0].pid

    def kill_halfway(done, total):
        if done == 2:
            os.kill(victim, 9)

    with workers.cluster(scheduler.scheduler_address):
        parents = workers.run_all([os.getppid] * 4)
        assert set(parents) <= {worker.pid for worker in scheduler.workers.values()}
        fit(SHARDED, rows, kill_halfway).save(tmp_path / "there")
    assert scheduler.workers[0].pid != victim
    here, there = (tmp_path / name / "model.safetensors" for name in ("here", "there"))
    assert here.read_bytes() == there.read_bytes()


def test_the_command_sends_its_folds_to_the_cluster(scheduler, rows, tmp_path):
    rows.cells.with_columns(label=rows.labels).write_csv(tmp_path / "flows.csv")
    command = [sys.executable, "-m", "qtriage", "validate", tmp_path / "flows.csv", "--folds", "3"]
    command += ["--set", "steps=12", "--cluster", scheduler.scheduler_address]
    before = scheduler.scheduler.n_tasks
    subprocess.run(command, check=True, capture_output=True)
    assert scheduler.scheduler.n_tasks >= before + 3


def test_a_worker_with_another_set_up_is_refused():
    with pytest.raises(SettingsError, match=r"must be alike.*jax is .*, not 0\.1"):
        workers._relay(0, partial(abs, 1), workers.toolchain() | {"jax": "0.1"})


def test_an_address_without_a_scheduler_is_named():
    import dask

    with socket.socket() as unused, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(SettingsError, match=address), workers.cluster(address):
            pass
