from pathlib import Path

import numpy as np
import polars as pl
import pytest

from qtriage import DQNClassifier, ShardedClassifier, drift
from qtriage.data.synthetic import synthetic_flows

SHORT = DQNClassifier(steps=40)


@pytest.fixture(scope="module")
def later():
    return (
        synthetic_flows(seed=1)
        .rename({"row": "id"})
        .drop("label")
        .sample(fraction=1, shuffle=True, seed=0)
    )


def table(rows, seed):
    generator = np.random.default_rng(seed)
    site = generator.integers(4, size=rows)
    X = pl.DataFrame(
        {
            "site": site,
            "size": generator.lognormal(site),
            "signed": (generator.random(rows) < 0.95).astype(int),
            "uploaded": generator.lognormal(3, 1, rows) * (generator.random(rows) < 0.08),
            "tool": [f"tool {each}" for each in generator.zipf(1.3, rows) % 400],
            "api": [[f"Call{call}" for call in generator.poisson(4, 6)] for _ in range(rows)],
        }
    )
    return X, X["size"] > 8


def drifted(model, X):
    return set(drift(model, X).filter("drifted", part="column")["name"])


@pytest.mark.parametrize("rows", [1, 10, 300, 20_000])
def test_rows_like_the_training_rows_pass_at_any_size(qtriage, saved, later, model, rows):
    assert "No drift" in qtriage("drift", model, saved(later[:rows])).out


def test_it_names_a_changed_unit_and_unseen_values(qtriage, saved, later, model):
    moved = saved(later[:2000].with_columns(pl.col("duration") * 1000, state=pl.lit("\x1b[2Jnew")))
    printed = qtriage("drift", model, moved, status=6).out
    assert "times as much" in printed
    assert r"rare in training, in 100% of 'state': '\x1b[2Jnew'" in printed
    report = qtriage("drift", model, moved, "--json", status=6).json()
    columns = {
        each["name"] for each in report["shifts"] if each["drifted"] and each["part"] == "column"
    }
    assert (report["drifted"], report["rows"], columns) == (True, 2000, {"duration", "state"})


def test_more_attacks_shift_the_verdicts(model):
    floods = synthetic_flows(seed=1).filter(label="flood")
    verdicts = drift(model, floods).filter(part="verdicts").row(0, named=True)
    assert verdicts["drifted"]
    assert verdicts["how"].startswith(("'flood'", "'benign'"))


@pytest.mark.parametrize(
    "estimator",
    [SHORT, ShardedClassifier(SHORT, n_shards=3, shard_by="site")],
    ids=["whole", "by site"],
)
def test_shifts_that_deciles_hide_are_found_and_unlike_shards_are_no_drift(estimator):
    model, (X, _) = estimator.fit(*table(3000, seed=0)), table(3000, seed=1)
    assert not drift(model, X)["drifted"].any()
    changes = {
        "signed": pl.col("signed") * (pl.int_range(pl.len()) % 2),
        "uploaded": pl.col("uploaded") / 1024,
        "size": pl.col("size") * 8,
        "api": pl.col("api").list.concat(pl.lit(["Encrypt", "Delete"])),
    }
    if isinstance(estimator, ShardedClassifier):
        del changes["uploaded"]  # Their edges differ, which leaves a rare size too loosely known.
    assert drifted(model, X.with_columns(**changes)) == set(changes)


def test_a_small_training_set_with_many_rare_categories_is_no_drift():
    assert not drifted(SHORT.fit(*table(150, seed=0)), table(3000, seed=1)[0])


def test_a_model_of_format_1_compares_its_columns(qtriage, saved):
    released = Path(__file__).parents[1] / "models/released/format-1/dqn"
    rows = pl.DataFrame({"size": [5000.0] * 99, "packer": "upx", "api": "NtOpen NtCall0"})
    result = qtriage("drift", released, saved(rows), status=6)
    assert "size" in result.out
    assert "no novelty" in result.err


def test_the_server_reports_the_drift_of_its_recent_rows(serving, later, model):
    rows = later[:2100]
    with serving(model) as ask:
        assert "qtriage_drift" not in ask("/metrics").text
        for row in rows[:70].to_dicts():
            ask("/predict", row)
        assert {"qtriage_drift 0.0", "qtriage_drift_rows 70.0"} <= set(
            ask("/metrics").text.split("\n")
        )
        ask("/predict/batch", rows.with_columns(pl.col("duration") * 1000).to_dicts())
        lines = set(ask("/metrics").text.split("\n"))
    assert {"qtriage_drift 1.0", "qtriage_drift_rows 2048.0"} <= lines
    assert 'qtriage_drifted{name="duration",part="column"} 1.0' in lines


def test_rows_that_were_generated_with_seed_0_are_sampled_fairly():
    X = pl.DataFrame({"size": np.random.default_rng(0).random(30_000)})
    model = DQNClassifier(steps=40).fit(X, X["size"] > 0.5)
    assert not drift(model, X)["drifted"].any()
