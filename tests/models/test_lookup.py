import numpy as np
import polars as pl

from qtriage import DQNClassifier
from qtriage.models.dqn.lookup import Lookup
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
    assert Lookup.of(network.encoder.expansion, network.weights)
    in_parts = np.concatenate(
        [
            model.model_.scorer.score(part).probabilities
            for part in conform(X, model.model_.schema).iter_slices(1000)
        ]
    )
    whole = model.model_.scorer.score(conform(X, model.model_.schema)).probabilities
    np.testing.assert_allclose(whole, in_parts, atol=1e-5)
