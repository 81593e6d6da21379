"""After any changes, the model file is what training on the remaining rows gives."""

import os
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from qtriage import DQNClassifier, FusionClassifier, load
from qtriage.errors import SettingsError
from qtriage.models.file import to_bytes

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

TINY = {"steps": 12, "hidden": (16,)}
FUSION = FusionClassifier(folds=2, dqn=TINY, trees={"n_estimators": 3}, combiner={"steps": 12})
KINDS = {
    "disjoint": {},
    "sliced with copies": {"n_slices": 3, "rare_rows": 45},
    "majority": {"vote": "majority", "n_slices": 2},
    "fusion": {"base": FUSION, "n_shards": 2, "rare_rows": 10},
}


def awkward(samples):
    return {
        "class": samples.one("class", label="worm"),
        "category": samples.one("category", proto="icmp"),
        "extreme": samples.one("extreme", size=1e30),
        # Two stray words leave a column of numbers as it is, and a third makes it a category.
        "type": samples.one("type", ttl="expired"),
        "stray": pl.concat([samples.one("stray", ttl=word) for word in ("lost", "void")]),
    }


def assert_fresh(samples, model, rows, **kind):
    fresh = samples.fit(rows.sample(fraction=1, shuffle=True, seed=len(rows)), **kind)
    assert to_bytes(model.model_) == to_bytes(fresh.model_)


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
@settings(max_examples=4)
@given(data=st.data())
def test_any_sequence_of_changes_gives_the_fresh_model(samples, tmp_path_factory, kind, data):
    odd = awkward(samples)
    pool = pl.concat([samples.ordinary(60), *odd.values()])
    movable = [*odd, *(f"s{number}" for number in range(8))]
    some = st.sets(st.sampled_from(movable), min_size=1, max_size=4)
    absent, folder = data.draw(some), tmp_path_factory.mktemp("model")
    samples.fit(pool.filter(~pl.col("id").is_in(absent)), **kind).save(folder)
    for moved in data.draw(st.lists(some, min_size=1, max_size=3)):
        if going := sorted(moved - absent):
            load(folder).forget(going)
        if coming := moved & absent:
            samples.add(load(folder), pool.filter(pl.col("id").is_in(coming)), allow_forgotten=True)
        absent ^= moved
    assert_fresh(samples, load(folder), pool.filter(~pl.col("id").is_in(absent)), **kind)


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_rows_that_alone_decide_something_leave_no_trace(samples, kind):
    odd = awkward(samples)
    rows = pl.concat([samples.ordinary(40), *odd.values()])
    model = samples.fit(rows, **kind)
    assert ("worm" in model.classes_, model.model_.schema.kinds["ttl"]) == (True, "category")
    for name in ("extreme", "category", "class", "type"):
        model.forget(name)
        rows = rows.filter(pl.col("id") != name)
        assert_fresh(samples, model, rows, **kind)
    assert ("worm" in model.classes_, model.model_.schema.kinds["ttl"]) == (False, "number")


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_a_shard_can_shrink_to_one_row_then_none_and_fill_again(samples, kind):
    kind = kind | {"rare_rows": 0, "shard_by": "site", "n_shards": 3}
    rows = samples.ordinary(40).with_columns(site=pl.lit("north"))
    other = samples.ordinary(2, first=500).with_columns(site=pl.lit("south"))
    model = samples.fit(pl.concat([rows, other]), **kind)
    model.forget("s500")
    assert len(model.model_.scorer.shards) == 2
    assert_fresh(samples, model, pl.concat([rows, other[1]]), **kind)
    assert model.forget(groups="south").retrained == []
    assert len(model.model_.scorer.shards) == 1
    assert_fresh(samples, model, rows, **kind)
    samples.add(model, other, allow_forgotten=True)
    assert_fresh(samples, model, pl.concat([rows, other]), **kind)


POINT = {
    "benign": "benign",
    "max_false_alarms": 0.4,
    "costs": {"wiper": {"benign": 5}},
    "abstain": True,
}


@pytest.mark.parametrize(
    "kind",
    [{"n_slices": 2, "rare_rows": 45}, {"base": XGBClassifier(n_estimators=2)}],
    ids=["dqn", "trees"],
)
@settings(max_examples=2)
@given(going=st.sets(st.sampled_from([f"s{number}" for number in range(40)]), min_size=1))
def test_an_operating_point_keeps_the_promise(samples, tmp_path_factory, kind, going):
    rows, folder = samples.ordinary(300), tmp_path_factory.mktemp("model")
    (model := samples.fit(rows, **kind, **POINT)).save(folder)
    load(folder).forget(going)
    assert to_bytes(load(folder).model_.policy) != to_bytes(model.model_.policy)
    assert_fresh(samples, load(folder), rows.filter(~pl.col("id").is_in(going)), **kind, **POINT)


def test_no_operating_point_stands_in_the_way_of_forgetting(samples):
    rows = samples.ordinary(300)
    model, benign = samples.fit(rows, **POINT), rows.filter(label="benign")["id"]
    assert len(model.forget(benign[0]).retrained) == 1
    with pytest.raises(SettingsError, match="Raise the budget"):
        samples.fit(rows.filter(~pl.col("id").is_in(benign[:-4].implode())), **POINT)
    with pytest.warns(UserWarning, match="false-alarm rate of 40%"):
        model.forget(benign[1:-4])
    with pytest.warns(UserWarning, match="benign class is gone"):
        model.forget(benign[-4:])
    assert model.audit().equal


def test_repeated_rows_without_ids_are_forgotten_by_their_cells(samples):
    rows = samples.ordinary(60).drop("id")
    rows = pl.concat([rows, *[rows[:2]] * 5])
    model = samples.fit(rows)
    as_text = rows[0].cast(pl.String).select(reversed(rows.columns))
    assert model.forget(X=as_text.drop("label"), y=as_text["label"]).rows == 6
    samples.add(model, rows[1])
    left = pl.concat([rows.filter(pl.col("size") != rows["size"][0]), rows[1]])
    assert_fresh(samples, model, left)


def test_a_corrected_label_replaces_the_old_one(samples):
    rows = samples.ordinary()
    model = samples.fit(rows)
    corrected = rows.filter(label="benign")[0].with_columns(label=pl.lit("wiper"))
    assert samples.add(model, corrected).replaced == 1
    assert_fresh(samples, model, rows.update(corrected, on="id"))


def test_a_sampled_schema_keeps_the_promise(samples, monkeypatch):
    monkeypatch.setattr("qtriage.forgetting.plan.INFERRED_ROWS", 20)
    rows = samples.ordinary()
    model = samples.fit(rows)
    model.forget(rows["id"][:40])
    assert_fresh(samples, model, rows[40:])


@pytest.mark.parametrize("ids", ["own", "shared", None])
def test_a_shards_sample_keeps_the_promise(samples, ids):
    rows, base = samples.ordinary(400), DQNClassifier(**TINY, max_rows=60)
    if ids == "shared":
        rows = rows.with_columns(pl.col("id").str.head(3))
    kind = {"base": base, "n_slices": 2, "rare_rows": 60}
    model = samples.fit(rows if ids else rows.drop("id"), **kind)
    assert any("at most 60 of its rows" in note for note in model.model_.notes)
    assert model.model_.scorer.counts.sum() == pytest.approx(400)
    if ids:
        model.forget("s0")
    else:
        rows = rows.drop("id")
        model.forget(X=rows[0].drop("label"), y=rows["label"][:1])
    assert_fresh(samples, model, rows[1:], **kind)


def test_one_of_many_small_classes_retrains_two_shards_of_five(samples):
    rows = samples.ordinary(160).with_columns(label=pl.format("family-{}", pl.row_index() % 8))
    kind = {"n_shards": 5, "rare_rows": 2000}
    model = samples.fit(rows, **kind)
    assert len(model.forget("s0").retrained) == 2
    assert_fresh(samples, model, rows[1:], **kind)


def test_weights_and_wide_sparse_rows_keep_the_promise(samples):
    rng = np.random.default_rng(0)
    X = scipy.sparse.random_array((60, 600), density=0.02, format="csr", rng=rng)
    y, weights = np.arange(60) % 2, rng.choice([0, 0.1, 0.7, 3], 60)
    model = samples.estimator().fit(X, y, weights)
    model.forget(X=X[:5], y=y[:5])
    fresh = samples.estimator().fit(X[:4:-1], y[:4:-1], weights[:4:-1])
    assert to_bytes(model.model_) == to_bytes(fresh.model_)


def test_xgboost_shards_are_saved_and_forget(samples, tmp_path):
    rows, base = samples.ordinary(), XGBClassifier(n_estimators=3)
    samples.fit(rows, base).save(tmp_path)
    load(tmp_path).forget("s1")
    assert_fresh(samples, load(tmp_path), rows.filter(pl.col("id") != "s1"), base=base)
    assert load(tmp_path).specification().describe() == load(tmp_path).model_.settings


def test_any_classifier_forgets_in_memory(samples):
    rows, base = samples.ordinary(), DecisionTreeClassifier(max_features=1)
    model, X = samples.fit(rows, base), rows.drop("id", "label")
    before = model.predict_proba(X)
    model.forget(rows["id"][:20])
    fresh = samples.fit(rows[20:].reverse(), base)
    assert np.array_equal(model.predict_proba(X), fresh.predict_proba(X))
    assert not np.array_equal(model.predict_proba(X), before)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_a_wide_network_is_the_same_on_one_core_and_on_all(samples, tmp_path):
    rows = samples.ordinary(600)
    base = DQNClassifier(steps=8, hidden=(512, 512), batch_size=256)
    model = samples.fit(rows, base, n_shards=2, n_jobs=2)
    model.forget("s0")
    model.save(tmp_path)
    one_core = (
        "import os, sys; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); import qtriage; "
        "sys.exit(not qtriage.load(sys.argv[1]).audit().equal)"
    )
    subprocess.run([sys.executable, "-c", one_core, tmp_path], check=True)
