import os
import subprocess
import sys
import threading

import numpy as np
import polars as pl
import pytest
from threadpoolctl import threadpool_info

from qtriage import DQNClassifier, FusionClassifier, cores
from qtriage.data.synthetic import synthetic_flows
from qtriage.errors import SettingsError
from qtriage.qlearning import engine


def test_one_core_runs_everything_in_the_calling_thread():
    with cores.limited_to(1), cores.helper_thread() as helper:
        threads = cores.map_in_threads(lambda _: threading.get_ident(), range(4))
        threads.append(helper.submit(threading.get_ident).result())
        assert cores.count_jobs(None) == 1
        blas = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
        assert {pool["num_threads"] for pool in blas} == {1}
    assert set(threads) == {threading.get_ident()}
    assert cores.limit() is None


@pytest.mark.parametrize("kind", [DQNClassifier, FusionClassifier])
def test_n_jobs_reaches_the_engine_and_starts_no_thread(kind, monkeypatch):
    flows = pl.concat([synthetic_flows(0), synthetic_flows(1)])
    X, y = flows.drop("row", "src_ip", "label"), flows["label"]
    asked, find_device, before = [], engine.find_device, dict(os.environ)
    monkeypatch.setattr(engine, "find_device", lambda *at: asked.append(at) or find_device(*at))
    monkeypatch.setattr(threading.Thread, "start", lambda _: pytest.fail("A thread was started."))
    assert kind(n_jobs=1).fit(X, y).score(X, y) > 0.9
    assert set(asked) == {("cpu", 1)}
    assert os.environ.get("PJRT_NPROC") == before.get("PJRT_NPROC")


def test_a_fusion_is_the_same_on_any_number_of_cores():
    flows = synthetic_flows().gather_every(10)
    X, y = flows.drop("row", "src_ip", "label"), flows["label"]
    one, two = (FusionClassifier(n_jobs=jobs).fit(X, y).predict_proba(X) for jobs in (1, 2))
    np.testing.assert_array_equal(one, two)


def test_no_cores_are_refused():
    with pytest.raises(SettingsError, match="1 or more"):
        DQNClassifier(n_jobs=0).fit([[0], [1]], [0, 1])


def test_the_command_sizes_the_libraries_pools_before_they_load(tmp_path):
    synthetic_flows().gather_every(100).write_csv(tmp_path / "flows.csv")
    script = (
        "import atexit, sys; from qtriage.cli import main; "
        "atexit.register(lambda: print(sys.modules['polars'].thread_pool_size())); main()"
    )
    command = [sys.executable, "-c", script, "inspect", tmp_path / "flows.csv", "--jobs=1"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout.splitlines()[-1] == "1"
