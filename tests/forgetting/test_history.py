"""Receipts, undo, corrections and copies, from Python."""

import copy
import hashlib
import pickle
import shutil

import numpy as np
import pandas as pd
import polars as pl
import pytest

from qtriage import QtriageError, load
from qtriage.errors import DataError, ModelError
from qtriage.evaluation.regression import chance_of_fall
from qtriage.forgetting.receipts import Check
from qtriage.models.file import to_bytes

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(scope="module")
def changed(samples, tmp_path_factory):
    model, folder = samples.fit(samples.ordinary()), tmp_path_factory.mktemp("changed")
    model.save(folder)
    for number in range(3):
        model.forget(f"s{number}", reason=f"ticket {number}")
    return folder


@pytest.fixture
def folder(changed, tmp_path):
    return shutil.copytree(changed, tmp_path / "model")


def test_each_receipt_names_the_one_before(folder):
    files = [file.read_bytes() for file in sorted(folder.glob("receipts/*"))]
    for earlier, later in zip([b"", *files], files, strict=False):
        assert f'"previous": "{hashlib.sha256(earlier).hexdigest()}"'.encode() in later
    assert load(folder).log()["reason"].to_list() == ["ticket 0", "ticket 1", "ticket 2"]
    assert load(folder).audit(absent=["s0", "nobody"]).passed
    assert load(folder).audit(absent=["s0", "s5"]).present == ["s5"]


@pytest.mark.parametrize("number", [0, 2])
@pytest.mark.parametrize("damage", ["edited", "deleted"])
def test_audit_finds_a_changed_receipt(folder, number, damage):
    file = sorted(folder.glob("receipts/*"))[number]
    if damage == "edited":
        file.write_text(file.read_text().replace("ticket", "case"))
    else:
        file.unlink()
    load(folder).forget("s9")
    found = load(folder).audit()
    assert (found.equal, found.passed, len(found.problems)) == (True, False, 1)


def test_a_replaced_models_receipts_are_no_fault(samples, folder):
    samples.fit(samples.ordinary()).save(folder, replace=True)
    assert load(folder).audit().passed
    assert load(folder).log().is_empty()


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))])
def test_a_copy_changes_no_folder(samples, folder, tmp_path, duplicate):
    twin, before = duplicate(load(folder)), samples.files(folder)
    twin.forget("s5")
    assert samples.files(folder) == before
    shutil.rmtree(folder)
    twin.save(tmp_path / "twin")
    assert load(tmp_path / "twin").audit(absent=["s0", "s5"]).passed


def test_saving_a_backup_leaves_the_model_bound_to_its_folder(folder, tmp_path):
    (model := load(folder)).save(tmp_path / "backup")
    with pytest.warns(UserWarning, match="backup stay as they were"):
        model.forget("s5")
    assert [len(load(each).log()) for each in (folder, tmp_path / "backup")] == [4, 3]


def test_a_table_of_ids_is_its_values_and_never_its_names(samples):
    rows = samples.ordinary().with_columns(id=pl.row_index())
    model = samples.fit(rows)
    wanted = model.forget([5, 6], dry_run=True).id_hashes
    tables = pd.DataFrame([5, 6]), np.array([[5], [6]]), pl.DataFrame({"n": [1, 2], "id": [5, 6]})
    assert [model.forget(each, dry_run=True).id_hashes for each in tables] == [wanted] * 3
    with pytest.raises(DataError, match="'5' is one of the ids"):
        model.forget(pd.DataFrame({"5": [6]}))


def test_nothing_that_undo_keeps_outlives_an_erasure(samples, tmp_path):
    rows, id_ = samples.marked(), f"id-{samples.marker}"
    (model := samples.fit(rows)).save(tmp_path)
    assert model.add(ids=[id_, "s1", "s2"], y=["benign", "worm", None]).replaced == 2
    model.forget(id_)
    assert samples.holding(tmp_path) == []
    assert samples.marker.encode() not in pickle.dumps(model)
    receipt = load(tmp_path).undo()
    assert (receipt.rows, receipt.replaced) == (1, 1)
    assert to_bytes(load(tmp_path).model_) == to_bytes(samples.fit(rows[:-1]).model_)


def test_a_group_is_erased_from_the_rows_that_undo_keeps(samples, tmp_path):
    rows = samples.ordinary().with_columns(site=pl.format("site{}", pl.row_index() % 5))
    first = rows[0].with_columns(site=pl.lit(samples.marker))
    (model := samples.fit(pl.concat([first, rows[1:]]), shard_by="site")).save(tmp_path)
    samples.add(model, rows[0])
    assert model.audit(absent=samples.marker).present == [samples.marker]
    assert model.forget(groups=samples.marker).rows == 0
    assert samples.holding(tmp_path) == []
    assert model.undo().replaced == 0


def test_undo_is_refused_in_a_folder_that_was_put_back(folder, tmp_path):
    load(folder).add(ids="s5", y="worm")
    shutil.copytree(folder, tmp_path / "backup")
    load(folder).forget("s5")
    shutil.copytree(tmp_path / "backup", folder, dirs_exist_ok=True)
    with pytest.raises(ModelError, match="put back"):
        load(folder).undo()


@pytest.mark.parametrize("classes", [[0, 1], [False, True]])
def test_labels_of_any_type_are_corrected(samples, classes):
    rows = samples.ordinary(60).with_columns(label=pl.Series(classes * 30))
    model = samples.fit(rows)
    assert model.add(ids=["s0", "s1"], y=[classes[1]] * 2).rows == 1
    assert (model.model_.classes, model.model_.counts) == (classes, [29, 31])


def test_a_failed_check_leaves_a_model_in_memory_whole(samples, monkeypatch):
    rows = samples.ordinary()
    model, held_out = samples.fit(rows[10:]), (rows.drop("id", "label"), rows["label"])
    assert samples.add(model, rows[:10], check=held_out, dry_run=True).check.rows == 150
    worse = Check(150, 0.9, 0.5, 0.001, True)
    monkeypatch.setattr("qtriage.models.sharded.estimator.check_update", lambda *_: worse)
    with pytest.raises(QtriageError, match="Nothing was changed"):
        samples.add(model, rows[:10], check=held_out)
    model.forget("s10")
    assert to_bytes(model.model_) == to_bytes(samples.fit(rows[11:]).model_)


@pytest.mark.parametrize(("lost", "twins", "p"), [(1, 1, 1 / 2), (4, 1, 1 / 16), (40, 40, 1 / 2)])
def test_the_chance_of_a_fall_is_the_sign_tests(lost, twins, p):
    labels = np.repeat([0, 1], 200)
    after = np.where(np.arange(400) < lost, 1, labels)
    assert chance_of_fall(labels, labels, after, np.arange(400) // twins) == pytest.approx(p, 0.25)
