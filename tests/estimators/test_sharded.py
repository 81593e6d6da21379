import numpy as np
import polars as pl
from msgspec.structs import replace

from qtriage import ShardedClassifier


def test_copies_leave_the_probabilities_at_the_true_class_mix():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(3000, 2)), np.arange(3000) < 150
    model = ShardedClassifier(n_jobs=1).fit(X, y)
    assert "True to 5" in model.model_.notes[-1]
    assert abs(model.predict_proba(X)[:, 1].mean() - 0.05) < 0.02


def test_a_class_that_one_shard_alone_has_is_still_found():
    rng, kind = np.random.default_rng(0), np.arange(900) % 3
    site = np.where(kind == 2, "south", rng.choice(["north", "south"], 900))
    X = pl.DataFrame({"size": rng.normal(4 * (kind == 2) - 4 * (kind == 1)), "site": site})
    model = ShardedClassifier(n_shards=3, shard_by="site", n_jobs=1).fit(X, kind)
    assert (model.model_.scorer.counts[:, 2] > 0).tolist() == [True, False]
    for geometric in (False, True):
        scorer = replace(model.model_.scorer, geometric=geometric)
        verdicts = scorer.score(X.cast({"size": pl.Float32})).probabilities.argmax(axis=1)
        assert np.mean(verdicts[kind == 2] == 2) > 0.5
