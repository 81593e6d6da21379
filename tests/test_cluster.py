"""A real Dask scheduler and its workers, on the loopback address or in a network of their own."""

import os
import shutil
import socket
import subprocess
import sys
import uuid
from contextlib import ExitStack
from functools import partial

import pytest

from qtriage import DQNClassifier, ShardedClassifier, workers
from qtriage.data.roles import ColumnChoice, assign_roles
from qtriage.data.synthetic import synthetic_flows
from qtriage.errors import SettingsError
from qtriage.pipeline.fitting import fit
from qtriage.readers import ReadOptions, Table
from qtriage.toolchain import local_toolchain

distributed = pytest.importorskip("distributed")
dask = pytest.importorskip("dask")
trustme = pytest.importorskip("trustme")

SHARDED = ShardedClassifier(DQNClassifier(steps=12), 8, rare_rows=0, n_jobs=1).specification()


def local_cluster(n_workers, **options):
    return distributed.LocalCluster(
        n_workers=n_workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        worker_dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        **options,
    )


@pytest.fixture(scope="module")
def scheduler():
    with local_cluster(2) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    """Two authorities, "ours" and "other", each with one certificate that it signed."""
    folder = tmp_path_factory.mktemp("keys")
    for name in ("ours", "other"):
        authority = trustme.CA()
        authority.cert_pem.write_to_path(folder / f"{name}-ca.pem")
        issued = authority.issue_cert("cluster.test")
        issued.cert_chain_pems[0].write_to_path(folder / f"{name}-cert.pem")
        issued.private_key_pem.write_to_path(folder / f"{name}-key.pem")
    return folder


def tls_variables(keys, authority="ours", certificate="ours"):
    """As the docs give them."""
    files = {"CA_FILE": f"{authority}-ca.pem"} if authority else {}
    if certificate:
        files |= {"CLIENT__CERT": f"{certificate}-cert.pem"}
        files |= {"CLIENT__KEY": f"{certificate}-key.pem"}
    return {f"DASK_DISTRIBUTED__COMM__TLS__{name}": str(keys / files[name]) for name in files}


def configured(variables):
    return dask.config.set(
        {
            name.removeprefix("DASK_").lower().replace("__", "."): value
            for name, value in variables.items()
        }
    )


@pytest.fixture(scope="module")
def encrypted(keys):
    """In this process, so that a test can change what the scheduler and its worker answer."""
    files = {
        f"tls_{role}_{kind}": str(keys / f"ours-{kind}.pem")
        for role in ("scheduler", "worker", "client")
        for kind in ("cert", "key")
    }
    security = distributed.Security(True, tls_ca_file=str(keys / "ours-ca.pem"), **files)
    with local_cluster(1, processes=False, protocol="tls://", security=security) as cluster:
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


def test_calls_are_read_as_threads_fall_free_and_an_error_ends_them(scheduler):
    calls = (partial(divmod, 1, number) for number in range(10_000))
    with workers.cluster(scheduler.scheduler_address):
        with pytest.raises(ZeroDivisionError):
            workers.run_all(calls)
        assert workers.run_all([partial(abs, -1)]) == [1]
    assert next(calls, None)


def test_a_worker_with_another_set_up_is_refused():
    with pytest.raises(SettingsError, match=r"must be alike.*jax is .*, not 0\.1"):
        workers._relay(0, partial(abs, 1), workers.toolchain() | {"jax": "0.1"})


def test_an_address_without_a_scheduler_is_named():
    with socket.socket() as unused, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(SettingsError, match=address), workers.cluster(address):
            pass


def refusal(cluster, address=None):
    """The message. No call may have reached the scheduler."""
    before = cluster.scheduler.n_tasks
    address = address or cluster.scheduler_address
    with pytest.raises(SettingsError) as refused, workers.cluster(address):
        pass
    assert cluster.scheduler.n_tasks == before
    return str(refused.value)


def test_calls_run_over_tls_even_on_a_single_thread(encrypted, keys):
    before = encrypted.scheduler.n_tasks
    with configured(tls_variables(keys)), workers.cluster(encrypted.scheduler_address):
        assert workers.run_all([partial(pow, 2, 3), partial(pow, 3, 2)]) == [8, 9]
    assert encrypted.scheduler.n_tasks >= before + 2


@pytest.mark.parametrize(
    ("authority", "certificate", "cause"),
    [
        (None, None, "needs a certificate"),
        ("ours", None, "needs a certificate"),
        ("other", "ours", "from one authority"),
        ("ours", "other", "from one authority"),
        ("ours", "missing", "Cannot load the files"),
    ],
)
def test_a_client_without_the_right_certificate_is_told(
    encrypted, keys, authority, certificate, cause
):
    with configured(tls_variables(keys, authority, certificate)):
        assert cause in refusal(encrypted)


def test_a_plain_address_of_an_encrypted_scheduler_is_explained(encrypted):
    address = encrypted.scheduler_address.replace("tls://", "tcp://")
    assert "starts with tls://" in refusal(encrypted, address)


@pytest.mark.parametrize("role", ["scheduler", "worker"])
def test_another_version_of_dask_is_refused(encrypted, keys, monkeypatch, role):
    server = encrypted.scheduler if role == "scheduler" else encrypted.workers[0]
    versions = server.versions()
    versions["packages"]["distributed"] = "2025.1.0"
    monkeypatch.setitem(server.handlers, "versions", lambda: versions)
    # As in that version, so that a newer client's greeting ends in a TypeError.
    monkeypatch.setitem(server.handlers, "identity", lambda: server.identity())
    with configured(tls_variables(keys)):
        message = refusal(encrypted)
    assert f"The {role} at {server.address} has distributed 2025.1.0, and this machine" in message


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("sys.modules['qtriage.toolchain'] = None", "cannot run qtriage"),
        ("toolchain.local_toolchain()['qtriage'] = '0.0.1'", "has qtriage 0.0.1, and this machine"),
        ("toolchain.local_toolchain()['jax'] = '0.1'", "must be alike"),
    ],
    ids=["none", "another", "another jax"],
)
def test_every_worker_is_checked_for_qtriage_before_any_call(scheduler, change, cause):
    def on_a_worker(code):
        with distributed.Client(scheduler) as client:
            client.wait_for_workers(2, timeout=30)
            last = max(client.nthreads())
            client.run(
                exec, f"import sys; from qtriage import toolchain; {code}", {}, workers=[last]
            )
        return last

    worker = on_a_worker(change)
    try:
        message = refusal(scheduler)
    finally:
        on_a_worker(
            "sys.modules[toolchain.__name__] = toolchain; toolchain.local_toolchain.cache_clear()"
        )
    assert cause in message
    assert worker in message


def test_a_scheduler_with_another_qtriage_is_refused(scheduler, monkeypatch):
    theirs = {"status": "OK", "result": local_toolchain() | {"qtriage": "0.0.1"}}
    monkeypatch.setitem(scheduler.scheduler.handlers, "run_function", lambda **_: theirs)
    assert f"The scheduler at {scheduler.scheduler_address} has qtriage 0.0.1" in refusal(scheduler)


@pytest.fixture
def two_machines():
    """What to put before a command to run it at 192.0.2.1, or at .2. Only one cable joins them."""
    if not (shutil.which("ip") and sys.platform == "linux" and os.geteuid() == 0):
        pytest.skip("network namespaces need root, and iproute2's ip")
    names = [f"qtriage-test-{uuid.uuid4().hex[:12]}" for _ in range(2)]

    def ip(arguments):
        subprocess.run(["ip", *arguments.split()], check=True, capture_output=True, text=True)

    with ExitStack() as stack:
        try:
            for name in names:
                ip(f"netns add {name}")
                stack.callback(ip, f"netns delete {name}")
            ip(f"-n {names[0]} link add cable type veth peer name cable netns {names[1]}")
        except subprocess.CalledProcessError as error:
            pytest.skip(f"no network namespaces can be made here: {error.stderr.strip()}")
        for number, name in enumerate(names, 1):
            ip(f"-n {name} address add 192.0.2.{number}/24 dev cable")
            ip(f"-n {name} link set cable up")
            ip(f"-n {name} link set lo up")
        yield [["ip", "netns", "exec", name] for name in names]


def test_a_model_trained_over_tls_on_another_machine_has_the_local_bytes(
    two_machines, keys, rows, tmp_path
):
    desk, far = two_machines
    address = "tls://192.0.2.2:8786"
    rows.cells.with_columns(label=rows.labels).write_csv(tmp_path / "flows.csv")
    train = [sys.executable, "-m", "qtriage", "train", tmp_path / "flows.csv"]
    train += ["--shards", "3", "--set", "steps=12", "-o"]
    options = ["--host", "192.0.2.2", "--protocol", "tls", "--tls-ca-file", keys / "ours-ca.pem"]
    options += ["--tls-cert", keys / "ours-cert.pem", "--tls-key", keys / "ours-key.pem"]
    options += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    encryption = {"DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION": "True"}
    with ExitStack() as stack:
        for role in (["scheduler"], ["worker", address, "--nthreads", "1", "--no-nanny"]):
            command = [*far, sys.executable, "-m", "dask", *role, *options]
            process = stack.enter_context(subprocess.Popen(command, cwd=tmp_path))
            stack.callback(process.kill)
        subprocess.run([*train, tmp_path / "here"], check=True)
        subprocess.run(
            [*desk, *train, tmp_path / "there", "--cluster", address],
            env=os.environ | encryption | tls_variables(keys),
            check=True,
            timeout=120,
        )
    here, there = (tmp_path / name / "model.safetensors" for name in ("here", "there"))
    assert here.read_bytes() == there.read_bytes()
    received = subprocess.check_output([*desk, "cat", "/sys/class/net/cable/statistics/rx_bytes"])
    assert int(received) > there.stat().st_size / 2  # The weights came through the cable.
