import numpy as np
import polars as pl
import pytest
import scipy.sparse
from msgspec.structs import replace
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

from qtriage import DQNClassifier, FusionClassifier, load
from qtriage.data.examples import Examples
from qtriage.errors import ModelError, SettingsError
from qtriage.estimators.adapter import to_learner
from qtriage.models.calibration import Calibration
from qtriage.models.dqn.learner import DQNLearner
from qtriage.models.file import to_bytes
from qtriage.models.fusion.scorer import WeightedVote
from qtriage.models.trees.scorer import TreeScorer
from qtriage.schema.conform import conform

TREES = {"n_estimators": 8}
SMALL = {"folds": 2, "trees": TREES, "dqn": {"steps": 150}, "combiner": {"steps": 150}, "n_jobs": 1}
VOTING = {"combine": "vote", "folds": 2, "n_jobs": 1}


def flows(rows=400, seed=0):
    """Floods are large, scans are small on UDP, and the rest is benign."""
    rng = np.random.default_rng(seed)
    size, proto = rng.integers(0, 100, rows), rng.choice(["tcp", "udp"], rows)
    y = np.select([size >= 90, (size < 40) & (proto == "udp")], ["flood", "scan"], "benign")
    return pl.DataFrame({"size": size, "proto": proto, "noise": rng.random(rows).round(1)}), y


X, y = flows()
X_NEW, Y_NEW = flows(seed=1)


def examples_of(numbers, labels):
    features = pl.from_numpy(numbers.astype(np.float32), orient="row")
    return Examples.of(features, dict.fromkeys(features.columns, "number"), pl.Series(labels))


@pytest.fixture(scope="module")
def fitted():
    return FusionClassifier(**SMALL).fit(X, y)


def test_it_learns_and_says_what_it_kept(fitted):
    assert fitted.score(X_NEW, Y_NEW) > 0.97
    names = [candidate.name for candidate in fitted.candidates_]
    assert names == ["weighted vote", "DQN combiner", "trees", "dqn"]
    assert fitted.kept_ in fitted.model_.notes[-1].partition(":")[0]
    assert fitted.predict_proba(X_NEW).sum(axis=1) == pytest.approx(1)
    assert fitted.predict(X_NEW.head(0)).shape == (0,)


def test_a_loaded_model_scores_alike_and_refits_alike(fitted, tmp_path):
    fitted.save(tmp_path)
    loaded = load(tmp_path)
    assert np.array_equal(loaded.q_values(X_NEW), fitted.q_values(X_NEW))
    assert loaded.learner().describe() == fitted.learner().describe()


def test_neither_row_order_nor_jobs_change_a_byte(fitted):
    order = np.random.default_rng(0).permutation(len(y))
    again = FusionClassifier(**SMALL | {"n_jobs": 2}).fit(X[order], y[order])
    assert to_bytes(again.model_) == to_bytes(fitted.model_)


@pytest.fixture(scope="module")
def default():
    noisy = np.where(np.arange(len(y)) % 12 == 0, "benign", y)
    return FusionClassifier().fit(X, noisy), noisy


def test_the_default_fits_each_member_once_and_ignores_row_order_and_jobs(default):
    model, labels = default
    assert [len(member.folds) for member in model.model_.scorer.ensemble.members] == [1, 1]
    assert model.score(X_NEW, Y_NEW) > 0.95
    again = FusionClassifier(n_jobs=1).fit(X.reverse(), labels[::-1])
    assert to_bytes(again.model_) == to_bytes(model.model_)


def test_trees_score_only_the_rows_on_which_the_network_is_unsure(default, monkeypatch):
    model, heights, score_stages = default[0], [], TreeScorer.score_stages
    network = model.member_probabilities(X_NEW)["dqn"]

    def watched(self, features, stages):
        heights.append(features.height)
        return score_stages(self, features, stages)

    monkeypatch.setattr(TreeScorer, "score_stages", watched)
    probabilities = model.predict_proba(X_NEW)
    moved = (probabilities != network).any(axis=1)
    assert 0 < heights[0] == moved.sum() < len(moved)
    assert network[~moved].max(axis=1).min() > 0.95
    alone = np.vstack([model.predict_proba(X_NEW[row]) for row in range(20)])
    assert alone == pytest.approx(probabilities[:20], abs=1e-9)


def test_a_member_without_weight_is_not_scored(fitted, monkeypatch):
    scorer = fitted.model_.scorer
    vote = WeightedVote(np.array([0.0, 1.0]), Calibration(1.0, np.zeros(3)))
    expected = fitted.member_probabilities(X_NEW)["dqn"]
    monkeypatch.delattr(TreeScorer, "_margins")
    scores = replace(scorer, combiner=vote).score(conform(X_NEW, fitted.model_.schema))
    assert scores.probabilities == pytest.approx(expected, abs=1e-5)


def test_an_interrupted_fit_ends_the_trees_too(monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(DQNLearner, "fit_holding_out", interrupt)
    with pytest.raises(KeyboardInterrupt):
        FusionClassifier(trees={"n_estimators": 10**8}, n_jobs=2).fit(X, y)


def test_without_folds_the_combiner_is_kept_where_held_out_rows_show_that_it_helps():
    """Each value occurs once with each label, so a member never saw a held-out row's own."""
    X, y = np.repeat(np.arange(1000.0), 2)[:, None], [0, 1] * 1000
    model = FusionClassifier([KNeighborsClassifier(1)], holdout=0.2, n_jobs=1).fit(X, y)
    assert model.kept_ == "DQN combiner"


def test_the_combiner_is_kept_where_no_vote_could_be_right():
    """Each value occurs once with each label, so a member never saw a held-out row's own."""
    X = np.repeat(np.arange(200.0), 2)[:, None]
    members = [KNeighborsClassifier(1)]
    model = FusionClassifier(members, folds=8, combiner={"steps": 150}, n_jobs=1)
    model.fit(X, ["a", "b"] * 200)
    scores = {candidate.name: candidate.macro_f1 for candidate in model.candidates_}
    assert model.kept_ == "DQN combiner"
    assert scores["DQN combiner"] > 0.8


def test_states_are_out_of_fold_unless_there_is_one_fold():
    X, y = np.arange(300.0)[:, None], np.random.default_rng(0).integers(2, size=300)

    def accuracy(folds):
        model = FusionClassifier([KNeighborsClassifier(1)], **VOTING | {"folds": folds})
        members = model.learner().fit_members(examples_of(X, y))
        return np.mean(members.votes[0].argmax(axis=1) == members.scored.labels)

    assert accuracy(1) == 1
    assert accuracy(3) < 0.62


@pytest.mark.parametrize("folds", [2, None])
@pytest.mark.parametrize("labels", ["aaaaaaaaaabbbbc", "ab", "a"])
def test_folds_that_lack_classes_work(labels, folds):
    model = FusionClassifier(["trees", "dqn", RidgeClassifier()], **SMALL | {"folds": folds})
    examples = examples_of(np.arange(len(labels) + 2.0)[:, None], [*labels, "y", "z"])
    shard = examples.take(np.arange(len(labels)))
    scores = model.learner().fit(shard).scorer.score(examples.features)
    assert scores.probabilities.sum(axis=1) == pytest.approx(1)
    assert scores.probabilities[:, -2:].max() < 1e-6
    assert set(scores.values.argmax(axis=1)) <= set(shard.labels)


def test_any_classifier_can_be_a_member_but_cannot_be_saved(tmp_path):
    members = [RandomForestClassifier(5), make_pipeline(StandardScaler(), RidgeClassifier())]
    model = FusionClassifier(members, **VOTING).fit(X, y)
    assert model.score(X_NEW, Y_NEW) > 0.9
    again = FusionClassifier(members, **VOTING).fit(X.reverse(), y[::-1])
    assert np.array_equal(again.predict_proba(X_NEW), model.predict_proba(X_NEW))
    with pytest.raises(ModelError, match="RandomForestClassifier cannot be saved without pickle"):
        model.save(tmp_path / "model")
    assert not list(tmp_path.rglob("*.safetensors"))


def test_xgboost_and_our_own_members_are_saved_with_their_settings(tmp_path):
    members = [XGBClassifier(n_estimators=3, max_depth=2), DQNClassifier(steps=150), "xgboost"]
    model = FusionClassifier(members, **VOTING).fit(X, y)
    model.save(tmp_path)
    loaded = load(tmp_path)
    assert np.array_equal(loaded.predict_proba(X_NEW), model.predict_proba(X_NEW))
    trees, _, plain = loaded.model_.scorer.ensemble.members
    assert [each.folds[0].booster.num_boosted_rounds() for each in (trees, plain)] == [3, 100]
    assert loaded.learner().members() == model.learner().members()


def test_an_xgboost_learner_gives_what_xgboost_gives():
    numbers, codes = X.select("size", "noise").to_numpy(), np.unique(y, return_inverse=True)[1]
    theirs = XGBClassifier(n_estimators=5, n_jobs=1)
    examples = examples_of(numbers, codes)
    ours = to_learner(theirs).fit(examples).scorer.score(examples.features)
    assert ours.probabilities == pytest.approx(
        theirs.fit(numbers, codes).predict_proba(numbers), abs=1e-4
    )


def test_calls_beside_other_columns_and_traces_that_need_review():
    calls = [["open", "read", "close"], ["open", "encrypt", "write", "encrypt"]] * 40
    table = pl.DataFrame({"api": calls, "size": [0, 1, 2, 3] * 20, "kind": ["exe"] * 80})
    model = FusionClassifier(["trees"], trees=TREES, **VOTING).fit(table, ["good", "bad"] * 40)
    new = pl.DataFrame({"api": [*calls[:2], ["x", "y"]], "size": [0, 1, 0], "kind": ["dll"] * 3})
    assert model.predict(new.head(2)).tolist() == ["good", "bad"]
    assert [reason is not None for reason in model.review(new)] == [False, False, True]


def test_a_wide_sparse_matrix_stays_usable():
    labels = np.arange(120) % 3
    matrix = scipy.sparse.csr_array((np.ones(120), (np.arange(120), labels * 300)), (120, 900))
    model = FusionClassifier(["xgboost"], trees=TREES, **VOTING).fit(matrix, labels)
    assert model.score(matrix, labels) == 1


def test_the_papers_preset_feeds_plain_probabilities_to_a_plain_dqn():
    settings = {"learning_rate": 0.01, "passes": 20}
    model = FusionClassifier(preset="fusion-paper", stages=2, combiner=settings, n_jobs=1).fit(X, y)
    scorer = model.model_.scorer
    ((member,), network) = scorer.ensemble.members, scorer.combiner.network
    assert (member.name, len(member.folds), scorer.ensemble.log) == ("xgboost", 1, False)
    assert network.weights["hidden0.weight"].shape == (2 * 3, 64)
    assert model.score(X_NEW, Y_NEW) > 0.97


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"members": []}, "members is not valid"),
        ({"members": "trees"}, "members is not valid"),
        ({"members": ["forest"]}, "A model is dqn or"),
        ({"members": [LinearRegression()]}, "not a classifier"),
        ({"members": [RidgeClassifier]}, "not an instance"),
        ({"members": [XGBClassifier(early_stopping_rounds=5)]}, "early_stopping_rounds cannot"),
        ({"members": ["dqn"], "trees": {"max_depth": 2}}, "no member is trees"),
        ({"members": ["dqn"], "stages": 2}, "stages has no effect"),
        ({"trees": {"depth": 2}}, "trees: Unknown setting 'depth'. Did you mean 'max_depth'"),
        ({"combiner": {"steps": 0}}, "combiner: The setting steps"),
        ({"combiner": {"reward": "binary"}}, 'needs combine="dqn"'),
        ({"combine": "vote", "states": "log"}, "states has no effect"),
        ({"dqn": {"reward": "eq7"}}, "dqn.reward has no effect"),
        ({"folds": 1}, "needs folds above 1"),
        ({"folds": 3, "holdout": 0.2}, "holdout has no effect"),
        ({"preset": "sinner"}, "only preset"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(SettingsError, match=message):
        FusionClassifier(**settings).fit(X, y)
