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


def test_a_receipt_and_an_audit_read_as_the_commands_print_them():
    X = np.random.default_rng(0).normal(size=(200, 2))
    model = ShardedClassifier(n_shards=2, rare_rows=0, n_jobs=1).fit(X, X[:, 0] > 0, ids=range(200))
    assert repr(model.forget([3], dry_run=True)).startswith("Would forget 1 row.")
    home = model.shard_of([3]).tolist()
    receipt = model.forget([3], reason="<b>asked</b>")
    assert repr(receipt).startswith("Forgot 1 row.")
    assert receipt.tables["retrained"]["Shard"].to_list() == home
    found = model.audit([3, 4])
    assert found.tables["listed"]["Status"].to_list() == ["present", "erased"]
    assert "&lt;b&gt;asked" in found._repr_html_()


def test_the_other_shards_score_only_what_the_first_doubts_or_has_not_seen(monkeypatch):
    size = np.random.default_rng(0).normal(size=6000)
    X = pl.DataFrame({"size": size, "proto": ["tcp", "udp"] * 3000})
    scorer = ShardedClassifier(n_shards=3).fit(X, size > 0).model_.scorer
    new = {"size": [2.0, 0.0, 2.0], "proto": ["tcp", "tcp", "gre"]}
    new = pl.DataFrame(new).cast({"size": pl.Float32})
    voted = replace(scorer, cascade=None).score(new).probabilities
    heights, score = [], type(scorer.shards[0]).score
    monkeypatch.setattr(
        type(scorer.shards[0]),
        "score",
        lambda own, rows: heights.append(len(rows)) or score(own, rows),
    )
    scores = scorer.score(new)
    assert heights == [3, 2, 2]
    assert scores.unseen.tolist() == [False, False, True]
    np.testing.assert_allclose(scores.probabilities[1:], voted[1:])
    np.testing.assert_allclose(scores.probabilities[0], voted[0], atol=0.02)
