import numpy as np
import polars as pl

from qtriage import DQNClassifier
from qtriage.qlearning.lookup import with_lookup
from qtriage.schema.conform import conform


def test_looked_up_categories_score_as_multiplied_ones_do():
    generator = np.random.default_rng(0)
    ports = generator.integers(0, 220, 2000)
    X = pl.DataFrame(
        {
            "dst_port": ports,
            "size": generator.lognormal(5, 1, 2000),
            "state": generator.choice(np.array(["SF", "S0", None]), 2000).tolist(),
        }
    )
    known = ports < 200
    model = DQNClassifier(steps=50).fit(X.filter(known), ports[known] % 2)
    network = model.model_.scorer.network
    assert with_lookup(network.encoder.expansion, len(network.weights["hidden0.weight"]))[1]
    in_parts = np.concatenate(
        [
            model.model_.scorer.score(part).probabilities
            for part in conform(X, model.model_.schema).iter_slices(1000)
        ]
    )
    whole = model.model_.scorer.score(conform(X, model.model_.schema)).probabilities
    np.testing.assert_allclose(whole, in_parts, atol=1e-5)


def test_looked_up_categories_train_as_multiplied_ones_do(monkeypatch):
    generator = np.random.default_rng(0)
    ports = generator.integers(0, 200, 2000)
    X = pl.DataFrame({"size": generator.lognormal(5, 1, 2000), "dst_port": ports})
    X = X.with_columns(pl.when(pl.col("dst_port") > 5).then("dst_port"))

    def first_layer():
        model = DQNClassifier(steps=10, l1_decay=0.0).fit(X, ports % 2)
        return model.model_.scorer.network.weights["hidden0.weight"]

    looked_up = first_layer()
    monkeypatch.setattr("qtriage.qlearning.lookup.LEAST_ONE_HOT", 10**6)
    np.testing.assert_allclose(looked_up, first_layer(), atol=1e-4)


def test_a_table_of_one_large_category_needs_nothing_multiplied():
    ports = np.arange(2560) % 128
    X = pl.DataFrame({"dst_port": ports})
    assert DQNClassifier(keep=["dst_port"]).fit(X, ports % 2).score(X, ports % 2) == 1
