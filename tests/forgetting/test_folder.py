import errno
import itertools
import os
import shutil
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from qtriage import DQNClassifier, load
from qtriage.errors import ModelError, SettingsError
from qtriage.forgetting.folder import Folder
from qtriage.models.file import read_model, to_bytes

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

FORMAT_1 = Path(__file__).parents[1] / "models" / "released" / "format-1" / "sharded"

# Makes a change once, and then commits it in one fork for each step, which is killed at that step.
KILLED_COMMITS = """
import itertools, os, shutil, signal, sys
from pathlib import Path
from qtriage.models.file import read_model, to_bytes
from qtriage.forgetting.folder import Folder
from qtriage.forgetting.store import Store, _write

root = Path(sys.argv[1])
store = Store.at(root / "new")
with store.opened() as after:
    after.receipts = store.history(after).files
model = to_bytes(read_model(root / "new"))

def counting(call):
    def counted(*arguments, **options):
        if next(steps) == fatal:
            os.kill(os.getpid(), signal.SIGKILL)
        return call(*arguments, **options)
    return counted

for fatal in itertools.count():
    folder = Folder(shutil.copytree(root / "old", root / f"killed-{fatal}"))
    if os.fork() == 0:
        steps = itertools.count()
        os.fsync, os.replace, os.unlink = map(counting, (os.fsync, os.replace, os.unlink))
        with folder.locked():
            _write(after, model, folder)
        os._exit(0)
    if os.waitstatus_to_exitcode(os.wait()[1]) != -signal.SIGKILL:
        break
"""


@pytest.fixture(scope="module")
def versions(samples, tmp_path_factory):
    """The folders of a model before and after it forgot the marked row."""
    root = tmp_path_factory.mktemp("versions")
    samples.fit(samples.marked(), n_shards=2).save(root / "old")
    load(shutil.copytree(root / "old", root / "new")).forget(f"id-{samples.marker}")
    return root


@pytest.fixture
def old(versions, tmp_path):
    return shutil.copytree(versions / "old", tmp_path / "model")


def model_bytes(folder):
    return (folder / "model.safetensors").read_bytes()


def names(folder):
    return {file.relative_to(folder) for file in folder.rglob("*") if file.suffix != ".lock"}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("change", ["forget", "correct", "undo", "forget the corrected", "migrate"])
def test_a_kill_at_each_step_leaves_one_whole_version(samples, versions, tmp_path, change):
    marker = 'sample-1"' if change == "migrate" else samples.marker
    id_ = "sample-1" if change == "migrate" else f"id-{marker}"
    start = FORMAT_1 if change == "migrate" else versions / "old"
    versions, old = tmp_path, shutil.copytree(start, tmp_path / "old")
    if change in ("undo", "forget the corrected"):
        load(old).add(ids=[id_, "s1"], y=["benign", "worm"])
    model = load(shutil.copytree(old, tmp_path / "new"))
    if change == "correct":
        model.add(ids=id_, y="benign")
    elif change == "undo":
        model.undo()
    else:
        model.forget(id_)
    subprocess.run([sys.executable, "-W", "ignore", "-c", KILLED_COMMITS, versions], check=True)
    whole = {model_bytes(versions / name): versions / name for name in ("old", "new")}
    outcomes = []
    for folder in versions.glob("killed-*"):
        served = whole[model_bytes(folder)].name
        with Folder(folder).locked():
            settled = whole[model_bytes(folder)]
        assert names(folder) == names(settled)
        stays = settled.name == "old" or change in ("correct", "undo")
        assert bool(samples.holding(folder, marker)) == stays
        assert load(folder).log().equals(load(settled).log())
        outcomes.append((served, settled.name))
    assert set(outcomes) == {("old", "old"), ("old", "new"), ("new", "new")}
    assert len(outcomes) > 20


def test_the_same_request_finishes_a_killed_one(samples, versions, old, monkeypatch):
    with monkeypatch.context() as killed:
        killed.setattr(Folder, "settle", lambda self: False)
        load(old).forget(f"id-{samples.marker}")
    assert samples.holding(old)
    assert load(old).forget(f"id-{samples.marker}").rows == 1
    assert (model_bytes(old), samples.holding(old)) == (model_bytes(versions / "new"), [])


def test_a_full_disk_at_each_write_leaves_the_old_version(samples, versions, old, monkeypatch):
    model, fsync, writes = load(old), os.fsync, None

    def filling(descriptor):
        if stat.S_ISREG(os.fstat(descriptor).st_mode) and next(writes) >= 0:
            raise OSError(errno.ENOSPC, "No space left on device")
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", filling)
    for room in itertools.count():
        writes = itertools.count(-room)
        try:
            model.forget(f"id-{samples.marker}")
            break
        except ModelError as error:
            assert "No space left" in str(error)  # noqa: PT017
        assert names(old) == names(versions / "old")
        assert model_bytes(old) == to_bytes(model.model_) == model_bytes(versions / "old")
    assert room > 5
    assert model_bytes(old) == model_bytes(versions / "new")


def test_writers_take_turns_while_a_reader_always_finds_a_model(samples, old):
    with ThreadPoolExecutor(3) as pool:
        with Folder(old).locked():
            writers = [pool.submit(load(old).forget, f"s{number}") for number in range(3)]
            time.sleep(0.3)
            assert not any(writer.done() for writer in writers)
        while not all(writer.done() for writer in writers):
            assert 148 <= sum(read_model(old).counts) <= 151
    receipts = [writer.result() for writer in writers]
    assert len({receipt.model_before for receipt in receipts}) == 3
    assert sum(read_model(old).counts) == 148
    assert load(old).audit().equal


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes")
def test_the_store_is_private(versions):
    assert stat.S_IMODE((versions / "old" / "store").stat().st_mode) == 0o700


@pytest.mark.parametrize("sharded", [True, False])
def test_a_new_model_purges_the_old_rows_and_nothing_else(samples, old, sharded):
    theirs = [old / "notes.txt", old / "store" / "rows-mine.parquet"]
    for file in theirs:
        file.write_text("mine")
    rows = samples.ordinary()
    alone = DQNClassifier(steps=12, hidden=(16,))
    model = samples.fit(rows) if sharded else alone.fit(rows["size", "files"], rows["label"])
    model.save(old)
    assert samples.holding(old) == []
    assert [file.read_text() for file in theirs] == ["mine", "mine"]
    assert Folder(old).has_store() == sharded


def test_a_changed_model_is_replaced_only_on_request(samples, versions, tmp_path):
    folder = shutil.copytree(versions / "new", tmp_path / "model")
    before, model = samples.files(folder), samples.fit(samples.ordinary(first=1))
    with pytest.raises(SettingsError, match="changed by forget or add"):
        model.save(folder)
    assert samples.files(folder) == before
    model.save(folder, replace=True)
    assert model_bytes(folder) == to_bytes(model.model_)
    assert len(list((folder / "receipts").iterdir())) == 1


def test_a_users_own_folder_named_store_is_left_alone(samples, tmp_path):
    (tmp_path / "store").mkdir()
    (tmp_path / "store" / "sales.csv").write_text("mine")
    with pytest.raises(ModelError, match="not qtriage's"):
        samples.fit(samples.ordinary()).save(tmp_path)
    assert list(samples.files(tmp_path).values()) == [b"mine"]


@pytest.mark.parametrize(
    ("pattern", "content", "message"),
    [
        ("store/*.json", b'{"format": 99}', "from a newer qtriage"),
        ("store/*.json", b"{", "damaged"),
        ("store/rows-*", b"PAR1", "damaged"),
        ("store/rows-*", None, "is missing"),
        ("model.safetensors", b"another", "not the one that this store built"),
    ],
)
def test_damage_is_named(old, pattern, content, message):
    model, file = load(old), next(old.glob(pattern))
    file.write_bytes(content) if content else file.unlink()
    with pytest.raises(ModelError, match=message):
        model.forget("s1")


def test_the_model_file_alone_predicts_but_cannot_forget(samples, old, tmp_path):
    shutil.rmtree(old / "store")
    model = load(old)
    assert len(model.predict(samples.ordinary(5))) == 5
    with pytest.raises(ModelError, match="--shards"):
        model.forget("s1")
