import numpy as np
import polars as pl
import pytest
from msgspec.structs import replace
from sklearn.linear_model import RidgeClassifier

from qtriage import DQNClassifier, FusionClassifier, ShardedClassifier
from qtriage.errors import ModelError, SettingsError
from qtriage.schema.conform import conform

checking = pytest.importorskip("qtriage.export.checking")
translation = pytest.importorskip("qtriage.export.translation")
pytestmark = pytest.mark.filterwarnings("ignore:.*(need review|training never saw)")

TINY = {"steps": 12, "hidden": (16,)}
FEW = {"n_estimators": 6}
POINT = {"benign": "b", "max_false_alarms": 0.45, "costs": {"a": {"b": 4}}, "abstain": True}
CONV = {"dueling": True, "conv_filters": 2, "conv_kernel": 4, "conv_stride": 3, "scaling": "none"}
KINDS = {
    "operating point": DQNClassifier(**TINY, **POINT),
    "Q-values, dueling and Conv1D": DQNClassifier(**TINY, **CONV),
    "sharded": ShardedClassifier(DQNClassifier(**TINY), 2, n_jobs=1, **POINT),
    "disjoint": ShardedClassifier(DQNClassifier(**TINY), 2, n_jobs=1, rare_rows=0),
    "majority": ShardedClassifier(DQNClassifier(**TINY), 3, n_jobs=1, vote="majority"),
    "the default": FusionClassifier(dqn={"steps": 150}, **POINT),
    "folds and stages": FusionClassifier(folds=2, stages=2, combine="vote", dqn=TINY, trees=FEW),
    "a combiner": FusionClassifier(["trees"], combine="dqn", holdout=0.3, combiner=TINY, trees=FEW),
    "sharded fusions": ShardedClassifier(FusionClassifier(dqn=TINY, trees=FEW), 2, n_jobs=1),
}


def rows(seed):
    rng, kind = np.random.default_rng(seed), np.arange(240) % 3
    X = pl.DataFrame(
        {
            "values": rng.normal(kind, 1 + 3 * seed),
            "files": np.where(rng.random(240) < 0.1, np.nan, rng.poisson(3 + 4 * kind)),
            "proto": rng.choice(["tcp", "udp", "", f"été {seed}"], 240),
        }
    )
    return X, np.array(list("abc"))[kind]


@pytest.mark.parametrize("estimator", KINDS.values(), ids=KINDS)
def test_onnxruntime_scores_new_rows_as_python_does(estimator):
    fitted, (X, _) = estimator.fit(*rows(0)), rows(1)
    data = checking.checked_export(fitted.model_).data
    verdicts, probabilities, values = checking.run(data, conform(X, fitted.model_.schema))
    np.testing.assert_allclose(probabilities, fitted.predict_proba(X), atol=1e-5, rtol=0)
    np.testing.assert_allclose(values, fitted.q_values(X), atol=1e-5, rtol=0)
    reviewed = fitted.review(X).astype(bool)
    assert verdicts.tolist() == np.where(reviewed, "review", fitted.predict(X)).tolist()
    assert reviewed.any() == fitted.abstain


def test_two_classes_of_flags_export():
    X = np.random.default_rng(0).random((300, 20)) < 0.1
    model = FusionClassifier(["trees"]).fit(X, X[:, 0] | X[:, 1]).model_
    assert model.scorer.leaves()[0].zeros_missing
    features = conform(pl.DataFrame(X, [f"x{at}" for at in range(20)]), model.schema)
    probabilities = checking.run(checking.checked_export(model).data, features)[1]
    np.testing.assert_allclose(probabilities, model.score(features).probabilities, atol=1e-5)


def test_narrow_bins_do_not_magnify_a_logarithms_rounding():
    ticks = np.random.default_rng(0).integers(400, size=(240, 3))
    X = pl.from_numpy(np.where(ticks < 8, 0, 3 + ticks * 1e-5), orient="row")
    model = DQNClassifier(**TINY, bins=8).fit(X, ticks[:, 0] > 200).model_
    probabilities = checking.run(
        checking.checked_export(model).data, rows := conform(X, model.schema)
    )[1]
    np.testing.assert_allclose(probabilities, model.score(rows).probabilities, atol=1e-5, rtol=0)


def test_a_graph_that_scores_differently_is_not_passed(monkeypatch):
    model = DQNClassifier(**TINY).fit(*rows(0)).model_
    calibration = replace(model.scorer.calibration, scale=model.scorer.calibration.scale * 1.01)
    other = replace(model, scorer=replace(model.scorer, calibration=calibration))
    monkeypatch.setattr(checking, "to_onnx", lambda _: translation.to_onnx(other))
    with pytest.raises(ModelError, match="Nothing was written"):
        checking.checked_export(model)


def test_other_models_are_refused_with_the_cause():
    with pytest.raises(SettingsError, match="Only networks and boosted trees"):
        translation.to_onnx(FusionClassifier([RidgeClassifier()]).fit(*rows(0)).model_)
    model = DQNClassifier(**TINY).fit(*rows(0)).model_
    calls = replace(model, schema=replace(model.schema, kinds={"api": "calls"}))
    with pytest.raises(SettingsError, match="'api' holds calls"):
        translation.to_onnx(calls)
