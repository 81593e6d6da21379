import json
import logging
import math

import jax
import numpy as np
import optuna
import polars as pl
import pytest
from optuna.distributions import FloatDistribution

from qtriage import DQNClassifier, FusionClassifier, ShardedClassifier, tune
from qtriage.errors import DataError, SettingsError
from qtriage.estimators.inputs import training_table
from qtriage.tuning import spaces
from qtriage.tuning.trials import Holdout, run_trial

X = np.random.default_rng(0).normal(size=(400, 2))
y = X[:, 0] * X[:, 1] > 0
STUCK = DQNClassifier(steps=320, hidden=[16], learning_rate=1e-7, bins=0)
ROWS = Holdout(training_table(X, y), training_table(X, y))
RATES = {"learning_rate": FloatDistribution(1e-4, 0.1, log=True)}


def tuned(estimator=STUCK, space=RATES, **options):
    return tune(estimator, X, y, space=space, **{"n_jobs": 1} | options)


def test_it_mends_a_bad_setting_and_prunes_on_the_way():
    best, search = tuned(trials=8)
    assert search.macro_f1 > 0.9 > 0.7 > search.untuned_macro_f1
    assert (search.trials, search.validation_rows) == (8, 80)
    assert 0 < search.pruned < 8
    assert best.fit(X, y).score(X, y) > 0.9
    assert STUCK.learning_rate == 1e-7


def test_settings_that_no_trial_beats_stay():
    best, search = tuned(DQNClassifier(steps=320), {"learning_rate": [1e-7]}, trials=1)
    assert (search.changes, best.learning_rate) == ({}, None)


def test_a_search_resumes_with_new_draws_even_after_a_kill(tmp_path):
    first = tuned(trials=3, folder=tmp_path).search
    assert tuned(trials=3, folder=tmp_path).search == first
    with (tmp_path / "trials.jsonl").open("a") as journal:
        journal.write('{"op_code": 4, "stu')
    assert tuned(trials=6, folder=tmp_path, n_jobs=2).search.trials == 6
    backend = optuna.storages.journal.JournalFileBackend(str(tmp_path / "trials.jsonl"))
    study = optuna.load_study(study_name=None, storage=optuna.storages.JournalStorage(backend))
    assert len({trial.params["learning_rate"] for trial in study.trials}) == 6


def test_a_folder_serves_one_search(tmp_path):
    with pytest.raises(SettingsError, match='needs feedback="chosen"'):
        tuned(space="fusion-paper", folder=tmp_path)
    tuned(trials=1, folder=tmp_path)
    with pytest.raises(SettingsError, match="other rows"):
        tune(STUCK, X[1:], y[1:], space=RATES, trials=2, folder=tmp_path)


def test_no_trial_starts_or_goes_on_past_the_time_budget():
    search = tuned(seconds=1e-9).search
    assert (search.trials, search.changes) == (0, {})
    assert run_trial(STUCK.specification(), ROWS, 1, 0).macro_f1 is None


def test_trials_of_equal_shapes_share_a_compilation(caplog):
    def compilations(share, **settings):
        estimator = DQNClassifier(preset="fusion-paper", hidden=[7], **settings)
        caplog.clear()
        with jax.log_compiles(), caplog.at_level(logging.WARNING):
            run_trial(estimator.specification(), ROWS, share, math.inf)
        return sum(message.startswith("Compiling") for message in caplog.messages)

    assert compilations(1) == 1
    changed = {"buffer_size": 10_000, "learning_starts": 0, "gradient_steps": 2}
    assert compilations(1 / 4, learning_rate=0.1, epsilon_final=0.2, **changed) == 0


@pytest.mark.parametrize(
    "estimator",
    [
        DQNClassifier(),
        DQNClassifier(preset="fusion-paper"),
        FusionClassifier(),
        FusionClassifier(["xgboost"]),
        FusionClassifier(preset="fusion-paper"),
    ],
)
def test_every_draw_from_a_named_space_is_a_valid_setting(estimator):
    settings, study = estimator.learner().describe(), optuna.create_study()
    drawable = spaces.distributions(spaces.named_space("default", settings))
    for _ in range(30):
        changes = spaces.to_settings(study.ask(drawable).params, settings)
        learner = estimator.learner().changed(changes)
        assert learner.given.items() >= changes.items()


def test_a_given_setting_is_not_searched():
    space = spaces.named_space("default", DQNClassifier(passes=3, dropout=0).learner().describe())
    assert space.keys() == spaces.DQN.keys() - {"steps", "dropout"}


def test_a_fusion_and_a_sharded_model_can_be_tuned(tmp_path):
    stumps = FusionClassifier(["xgboost"], combine="vote", folds=2, trees={"max_depth": 1})
    best, _ = tuned(stumps, {"trees.max_depth": [4]}, trials=1, folder=tmp_path)
    assert best.trees == {"max_depth": 4}
    assert json.loads((tmp_path / "settings.json").read_text())["trees.max_depth"] == 4
    best, _ = tuned(ShardedClassifier(STUCK, 2), {"learning_rate": [0.03]}, trials=1)
    assert (best.n_shards, best.estimator.learning_rate) == (2, 0.03)


def test_bad_requests_are_named():
    with pytest.raises(SettingsError, match="Unknown setting 'rate'"):
        tuned(space={"rate": [1]})
    with pytest.raises(SettingsError, match="list of choices"):
        tuned(space={"steps": (1, 9)})
    with pytest.raises(SettingsError, match="above 0"):
        tuned(trials=0)
    with pytest.raises(DataError, match="too few"):
        tune(STUCK, X[:3], [0, 0, 1])


def test_trials_are_judged_by_the_verdicts_of_the_operating_point():
    def untuned(**point):
        return tuned(DQNClassifier(steps=320, **point), seconds=1e-9).search.untuned_macro_f1

    assert untuned(costs={True: {False: 0}}) < 0.4 < untuned(abstain=True) < untuned()


def test_the_column_to_shard_by_is_no_feature_and_its_groups_stay_on_one_side():
    customers = np.arange(400) // 4
    rows = pl.DataFrame({"noise": X[:, 0], "customer": [f"c{each}" for each in customers]})
    labels = np.random.default_rng(0).integers(2, size=100)[customers]
    for keep in (None, ["customer"]):
        sharded = ShardedClassifier(DQNClassifier(steps=200), 1, shard_by="customer", keep=keep)
        search = tune(sharded, rows, labels, space=RATES, seconds=1e-9, n_jobs=1).search
        assert search.untuned_macro_f1 < 0.75
