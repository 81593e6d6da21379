import numpy as np
import polars as pl

from qtriage.data.examples import Examples
from qtriage.decision.novelty import Novelty


def fit(cells):
    features = pl.from_numpy(cells.astype(np.float32), orient="row")
    kinds = dict.fromkeys(features.columns, "number")
    return Novelty.fit(Examples.of(features, kinds, pl.Series(np.arange(len(cells)) % 2))), features


def test_a_gap_between_clusters_is_strange_and_rows_like_the_training_rows_are_not():
    rng = np.random.default_rng(0)
    cells = rng.normal(rng.choice([-5, 5], (6000, 1)), 0.5, (6000, 3))
    novelty, features = fit(cells[:3000])
    new = pl.from_numpy(cells[3000:].astype(np.float32), orient="row")
    assert 0.002 < np.mean(novelty.distances(new) > 1) < 0.03
    assert (novelty.distances(features.with_columns(-pl.first())) > 1).all()


def test_no_centre_is_a_training_row_even_one_that_is_far_off_and_repeated():
    cells = np.random.default_rng(0).normal(size=(600, 3))
    cells[::10] = 40
    novelty, features = fit(cells)
    assert (novelty.distances(features) * novelty.limit).min() > 1e-4
    assert fit(np.tile(cells[:5], (50, 1)))[0] is None
