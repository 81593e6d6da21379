import json
import pickle

import numpy as np
import polars as pl
import pytest
from sklearn.tree import DecisionTreeClassifier

from qtriage import load
from qtriage.errors import DataError, ModelError, SettingsError
from qtriage.models.file import to_bytes
from qtriage.models.sharded.training import fit_shard

pytestmark = pytest.mark.filterwarnings("ignore:Every shard changes")


@pytest.fixture
def trainings(monkeypatch):
    """Train in this process, and list each shard's number, first stage and use of a checkpoint."""
    seen = []

    def watched(specification, rows, first_stage, checkpoint):
        seen.append((rows.number, first_stage, checkpoint is not None))
        return fit_shard(specification, rows, first_stage, checkpoint)

    monkeypatch.setattr("qtriage.workers._in_worker", True)
    monkeypatch.setattr("qtriage.forgetting.building.fit_shard", watched)
    return seen


def test_forgetting_from_the_last_slice_trains_one_stage_of_one_shard(samples, tmp_path, trainings):
    rows = samples.ordinary()
    samples.fit(rows, n_slices=3).save(tmp_path)
    model, stamps = load(tmp_path), samples.files(tmp_path / "store")
    plans = ((id_, *model.forget(id_, dry_run=True).retrained) for id_ in rows["id"])
    id_, work = next((id_, work) for id_, work in plans if work.stages == [2])
    assert samples.files(tmp_path / "store") == stamps
    trainings.clear()
    old = model.model_.scorer.shards
    assert model.forget(id_).retrained == [work]
    assert trainings == [(work.shard, 2, True)]
    same = [
        to_bytes(a) == to_bytes(b) for a, b in zip(old, model.model_.scorer.shards, strict=True)
    ]
    assert same == [shard != work.shard for shard in range(3)]


def test_a_rare_row_costs_the_shards_that_it_was_copied_to(samples):
    rows = samples.ordinary()
    model = samples.fit(rows, n_shards=5, rare_rows=60)
    first = dict(rows.group_by("label").first()["label", "id"].rows())
    costs = {label: len(model.forget(id_, dry_run=True).retrained) for label, id_ in first.items()}
    assert costs == {"benign": 1, "locker": 2, "wiper": 4}


def test_erasing_a_group_retrains_one_shard(samples):
    rows = samples.ordinary().with_columns(customer=pl.format("c{}", pl.row_index() % 15))
    model = samples.fit(rows, shard_by="Customer", rare_rows=None)
    receipt = model.forget(groups=["c3"])
    assert (receipt.rows, len(receipt.retrained)) == (10, 1)
    assert "customer" in model.dropped_columns_
    assert model.forget(groups=["c3"]).forgotten_before == 1
    with pytest.raises(DataError, match="No row has 'c33'"):
        model.forget(groups=["c33"])


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, "enum"])
def test_a_marker_in_a_forgotten_row_is_nowhere(samples, tmp_path, dtype):
    rows = samples.marked()
    dtype = pl.Enum(rows["proto"].unique()) if dtype == "enum" else dtype
    rows = rows.cast({"proto": dtype}).with_columns(extra=pl.struct("id"))
    model = samples.fit(rows, n_slices=2, rare_rows=30)
    model.save(tmp_path)
    assert {"model.safetensors"} < set(samples.holding(tmp_path))
    receipt = model.forget(f"id-{samples.marker}")
    assert samples.holding(tmp_path) == []
    assert samples.marker.encode() not in pickle.dumps(model)
    (file,) = (tmp_path / "receipts").iterdir()
    assert json.loads(file.read_text())["id_hashes"] == receipt.id_hashes


def test_receipts_chain_the_model_hashes_and_are_salted(samples):
    rows = samples.ordinary()
    model, twin = samples.fit(rows), samples.fit(rows)
    first, second, other = model.forget("s1"), model.forget("s2"), twin.forget("s1")
    assert first.model_before != first.model_after == second.model_before == other.model_after
    assert first.id_hashes != other.id_hashes


def test_all_rows_that_share_an_id_go_and_similar_ids_stay(samples):
    named = [samples.one(id_, size=size) for size, id_ in enumerate(["7", "7", "007", "7.0"])]
    model = samples.fit(pl.concat([samples.ordinary(), *named], how="vertical_relaxed"))
    assert model.forget([7]).rows == 2


@pytest.mark.parametrize("ids", [["s1", "nobody"], [], [" "]])
def test_an_unknown_id_changes_nothing(samples, tmp_path, ids):
    samples.fit(samples.ordinary()).save(tmp_path)
    before = samples.files(tmp_path)
    with pytest.raises(DataError, match=r"'nobody' cannot be found|nothing to forget"):
        load(tmp_path).forget(ids)
    assert samples.files(tmp_path) == before


def test_a_change_that_leaves_one_class_is_refused(samples):
    rows = samples.ordinary()
    model = samples.fit(rows)
    with pytest.raises(DataError, match=r"Nothing was changed.*one class"):
        model.forget(rows.filter(pl.col("label") != "benign")["id"])
    assert model.audit().rows == len(rows)


def test_rows_with_the_same_features_are_reported_or_forgotten_too(samples):
    rows = pl.concat([samples.ordinary(), *(samples.one(id_) for id_ in "abc")])
    model = samples.fit(rows)
    with pytest.warns(UserWarning, match=r"2 of the remaining rows.*'b'"):
        model.forget("a")
    assert model.forget("b", duplicates=True).rows == 2


def test_a_forgotten_id_is_refused_unless_allowed(samples, tmp_path):
    rows = samples.ordinary()
    model = samples.fit(rows)
    model.forget("s0")
    model.save(tmp_path)
    with pytest.raises(DataError, match="'s0' had been forgotten"):
        samples.add(load(tmp_path), rows[0])
    assert load(tmp_path).forget("s0").rows == 0
    assert samples.add(load(tmp_path), rows[0], allow_forgotten=True).rows == 1


def test_a_stored_id_with_other_features_loses_no_row(samples):
    model = samples.fit(samples.ordinary())
    with pytest.warns(UserWarning, match="stored id but other features: 1"):
        assert samples.add(model, samples.one("s0")).replaced == 0
    assert model.forget("s0").rows == 2


def test_added_rows_must_fit_the_model(samples):
    model, row = samples.fit(samples.ordinary()), samples.one("new")
    with pytest.raises(DataError, match="'size' is missing"):
        samples.add(model, row.drop("size"))
    with pytest.raises(DataError, match="have ids, and these have none"):
        samples.add(model, row.drop("id"))
    with pytest.raises(DataError, match="'proto' holds List"):
        samples.add(model, row.with_columns(proto=pl.concat_list("proto")))


def test_two_loaded_copies_both_keep_their_changes(samples, tmp_path):
    samples.fit(samples.ordinary()).save(tmp_path)
    first, second = load(tmp_path), load(tmp_path)
    first.forget("s1")
    second.forget("s2")
    assert sum(load(tmp_path).model_.counts) == 148
    with pytest.raises(ModelError, match="changed since"):
        first.save(tmp_path / "copy")


def test_audit_catches_a_piece_that_did_not_come_from_the_rows(samples, tmp_path):
    model = samples.fit(samples.ordinary())
    model.save(tmp_path)
    assert model.audit().equal
    pieces = model._store.snapshot.contents.artifacts
    for name in pieces[2:]:
        (tmp_path / "store" / name).write_bytes((tmp_path / "store" / pieces[1]).read_bytes())
    load(tmp_path).forget("s1")
    found = load(tmp_path).audit()
    assert (found.equal, found.set_up_differences) == (False, [])


def test_a_new_set_up_is_named_and_retrains_every_shard(samples, monkeypatch):
    from qtriage.toolchain import local_toolchain

    model = samples.fit(samples.ordinary())
    newer = local_toolchain() | {"jax": "99"}
    monkeypatch.setattr("qtriage.workers.local_toolchain", lambda: newer)
    assert "jax is 99, not" in model.audit().set_up_differences[0]
    with pytest.warns(UserWarning, match="Every shard changes: jax is 99"):
        assert len(model.forget("s1").retrained) == 3


def test_a_classifier_that_needs_pickle_is_not_saved(samples, tmp_path):
    model = samples.fit(samples.ordinary(), DecisionTreeClassifier())
    with pytest.raises(ModelError, match="without pickle"):
        model.save(tmp_path / "model")
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_shards": 0}, "shards is not valid"),
        ({"vote": "best"}, "vote is not valid"),
        ({"base": DecisionTreeClassifier(), "n_slices": 2}, "slices needs a DQN"),
        ({"shard_by": "proto", "rare_rows": 5}, "rare_rows has no effect"),
        ({"n_jobs": 0}, "number of jobs"),
    ],
)
def test_bad_settings_are_refused(samples, settings, message):
    with pytest.raises(SettingsError, match=message):
        samples.fit(samples.ordinary(), **settings)


def test_a_majority_vote_follows_most_shards(samples):
    rows = samples.ordinary()
    model, X = samples.fit(rows, vote="majority", n_shards=5), rows.drop("id", "label")
    features = X.cast({"size": pl.Float32, "files": pl.Float32, "ttl": pl.Float32})
    shards = zip(model.model_.scorer.shards, model.model_.scorer.shard_rewards, strict=True)
    verdicts = [(shard.score(features).values @ rewards).argmax(1) for shard, rewards in shards]
    votes = np.eye(3)[verdicts].sum(axis=0)
    chosen = model.q_values(X).argmax(axis=1)
    assert np.array_equal(votes[np.arange(len(X)), chosen], votes.max(axis=1))
    assert votes.max(axis=1).min() < 5
