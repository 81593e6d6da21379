import numpy as np
import polars as pl
import pytest
from msgspec.structs import replace

from qtriage.data.examples import Examples
from qtriage.data.sampling import distinct_sample, within_budget
from qtriage.models.trees import scorer as scoring
from qtriage.models.trees.learner import TreeLearner


def examples(classes, flags=0, calls=False, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.integers(classes, size=400)
    columns = {
        "size": pl.Series(rng.normal(labels).round(), dtype=pl.Float32).scatter([1, 9], None),
        "proto": [f"p{code}" for code in labels + rng.poisson(1 + seed, 400)],
        **{
            f"f{at}": np.float32(rng.random(400) < 0.03 + 0.1 * (labels == at))
            for at in range(flags)
        },
    }
    kinds = dict.fromkeys(columns, "number") | {"proto": "category"}
    if calls:
        columns["api"] = [[f"c{call}" for call in rng.poisson(1 + label, 4)] for label in labels]
        kinds["api"] = "calls"
    return Examples.of(pl.DataFrame(columns), kinds, pl.Series(labels))


@pytest.mark.parametrize("settings", [{}, {"gamma": 2.0, "tree_method": "approx"}])
@pytest.mark.parametrize("shape", [(2,), (4,), (3, 30), (3, 0, True), (2, 30, True)])
def test_the_arrays_give_the_bits_that_xgboost_gives(shape, settings, monkeypatch):
    scorer = (
        TreeLearner.configure("trees", n_estimators=20, **settings).fit(examples(*shape)).scorer
    )
    assert scorer.zeros_missing == (30 in shape)
    new, found = examples(*shape, seed=1).features, []
    for limit in (0, np.inf):
        monkeypatch.setattr(scoring, "_WORTH_A_CALL", limit)
        found.append(scorer.score(new).probabilities)
    assert np.array_equal(*found)
    assert np.array_equal(scorer.score(new[7]).probabilities, found[0][7:8])
    plain = replace(scorer, forest=None).score(new).probabilities
    assert plain == pytest.approx(found[0], abs=1e-5)


def test_held_out_rows_are_scored_before_they_are_learnt():
    rows, _ = within_budget(examples(2, flags=30), 0, 400)
    held = np.arange(400) < 150
    noise = np.where(held, np.random.default_rng(0).integers(2, size=400), rows.labels)
    rows = Examples.of(rows.features, rows.kinds, pl.Series(noise))
    fitted, (before,) = TreeLearner.configure("trees").fit_holding_out(rows, held, 1)
    after = fitted.scorer.score(rows.features.filter(held)).probabilities
    right_before, right_after = (np.mean(p.argmax(axis=1) == noise[held]) for p in (before, after))
    assert right_before < 0.62 < 0.68 < right_after


def test_a_sample_of_distinct_rows_weighs_what_all_the_rows_weigh():
    sizes = np.r_[np.zeros(5000), np.arange(1.0, 5051)]
    frame = pl.DataFrame({"size": sizes.astype(np.float32)})
    rows = Examples.of(frame, {"size": "number"}, pl.Series(sizes > 5000))
    rows, _ = within_budget(rows, 0, len(rows))
    kept, weights = distinct_sample(rows, np.arange(len(rows)), 550)
    assert np.bincount(rows.labels[kept]).tolist() == [500, 50]
    assert np.bincount(rows.labels[kept], weights) == pytest.approx(rows.counts)
    assert weights[rows.features["size"][kept] == 0] == pytest.approx([5000], rel=0.02)
