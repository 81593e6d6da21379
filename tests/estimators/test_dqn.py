import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from sklearn.metrics import f1_score, recall_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from qtriage import DQNClassifier, QtriageError, load
from qtriage.models.dqn.settings import NAMES
from qtriage.models.file import to_bytes


def overlapping(rows, seed, share=0.05):
    """Two unit normals, 2 apart, and the true probability of the rare one."""
    rng = np.random.default_rng(seed)
    rare = rng.random(rows) < share
    x = rng.normal(size=rows) + 2 * rare
    truth = 1 / (1 + (1 - share) / share * np.exp(2 - 2 * x))
    return x[:, None], np.where(rare, "rare", "common"), truth


X, y, _ = overlapping(4000, 0)
X_NEW, y_NEW, TRUTH = overlapping(4000, 1)


def messy(rows=400):
    rng = np.random.default_rng(0)
    labels = rng.choice(["benign", "scan", "flood"], rows)
    size = rng.lognormal(size=rows)
    size[labels == "flood"] = np.inf
    size[(labels == "benign") & (rng.random(rows) < 0.5)] = np.nan
    service = np.where(labels == "scan", rng.choice(["ssh", "rdp"], rows), "http")
    columns = {"size": size, "service": service, "noise": rng.normal(size=rows)}
    return pd.DataFrame(columns), labels


@pytest.fixture(scope="module")
def model():
    return DQNClassifier().fit(X, y)


def test_every_setting_is_a_parameter():
    assert set(NAMES) <= set(DQNClassifier().get_params())


@pytest.mark.parametrize("settings", [{}, {"loss": "squared"}, {"feedback": "chosen"}], ids=str)
def test_probabilities_are_calibrated(settings):
    probabilities = DQNClassifier(**settings).fit(X, y).predict_proba(X_NEW)[:, 1]
    assert np.abs(probabilities - TRUTH).mean() < 0.02


def test_decisions_favour_the_rare_class_and_agree_with_the_q_values(model):
    predicted, q_values = model.predict(X_NEW), model.q_values(X_NEW)
    likeliest = model.classes_[model.predict_proba(X_NEW).argmax(axis=1)]
    recalls = [recall_score(y_NEW, guess, pos_label="rare") for guess in (predicted, likeliest)]
    assert recalls[0] > recalls[1]
    assert (predicted[likeliest == "rare"] == "rare").all()
    assert (predicted == model.classes_[q_values.argmax(axis=1)]).all()
    assert ((model.decision_function(X_NEW) > 0) == (predicted == "rare")).all()
    assert model.q_margins(X_NEW) == pytest.approx(np.abs(q_values[:, 1] - q_values[:, 0]))


def test_costs_change_decisions_and_never_probabilities(model):
    costly = DQNClassifier(costs={"rare": {"common": 49}}).fit(X, y)
    probabilities = costly.predict_proba(X_NEW)
    assert (probabilities == model.predict_proba(X_NEW)).all()
    assert ((costly.predict(X_NEW) == "rare") == (probabilities[:, 1] > 0.02)).all()


def test_sample_weights_change_the_mix_that_is_learnt():
    weighted = DQNClassifier().fit(X, y, sample_weight=np.where(y == "rare", 19, 1))
    assert weighted.predict_proba([[1.0]])[0, 1] == pytest.approx(0.5, abs=0.1)


def test_a_row_that_weighs_nothing_is_as_good_as_absent(model):
    padded = DQNClassifier().fit([*X, [1e9]], [*y, "rare"], sample_weight=[1] * len(y) + [0])
    assert to_bytes(padded.model_) == to_bytes(model.model_)


def test_the_seed_fixes_the_model_and_the_row_order_does_not(model):
    order = np.random.default_rng(0).permutation(len(y))
    assert to_bytes(DQNClassifier().fit(X[order], y[order]).model_) == to_bytes(model.model_)
    assert (DQNClassifier(random_state=1).fit(X, y).q_values(X) != model.q_values(X)).any()


def test_a_sample_of_the_largest_class_keeps_the_true_mix():
    sampled = DQNClassifier(max_rows=1000).fit(X, y)
    assert "1,000 of the 4,000 rows" in " ".join(sampled.model_.notes)
    errors = sampled.predict_proba(X_NEW)[:, 1] - TRUTH
    assert abs(errors.mean()) < 0.015
    assert np.abs(errors).mean() < 0.03


def test_text_missing_and_infinite_values_in_pandas_and_polars(tmp_path):
    frame, labels = messy()
    fitted = DQNClassifier().fit(frame, labels)
    assert fitted.score(frame, labels) > 0.8
    assert recall_score(labels, fitted.predict(frame), labels=["scan"], average="macro") == 1
    same = DQNClassifier().fit(pl.DataFrame(frame.to_dict("list")), pl.Series(labels))
    assert (same.q_values(frame) == fitted.q_values(frame)).all()

    fitted.save(tmp_path)
    new = frame.assign(service="gopher", extra=1)[["extra", "noise", "service", "size"]]
    assert (load(tmp_path).predict_proba(new) == fitted.predict_proba(new)).all()
    assert fitted.predict_proba(new).sum(axis=1) == pytest.approx(1)
    with pytest.raises(QtriageError, match="'size' is missing"):
        fitted.predict(frame.drop(columns="size"))


def test_a_wide_sparse_matrix_is_learnt_without_being_made_dense(tmp_path):
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=600)
    columns = np.column_stack([labels * 300_000 + 7, rng.integers(10**6, size=(600, 20))])
    cells = np.ones(columns.size), (np.arange(600).repeat(21), columns.ravel())
    matrix = scipy.sparse.csr_array(cells, shape=(600, 10**6))
    DQNClassifier(steps=100).fit(matrix[:500], labels[:500]).save(tmp_path)
    assert load(tmp_path).score(matrix[500:], labels[500:]) == 1
    with pytest.raises(QtriageError, match="expecting 1000000 features"):
        load(tmp_path).predict(matrix[:, :999])


def test_of_thousands_of_columns_the_telling_one_is_kept():
    rng = np.random.default_rng(0)
    cells = rng.random((300, 2500)) < 0.02
    labels = cells[:, 2400] = rng.random(300) < 0.3
    fitted = DQNClassifier(steps=1).fit(cells, labels)
    assert "x2400" in fitted.model_.scorer.network.encoder.number_columns
    assert "of 2,500 numeric columns" in " ".join(fitted.model_.notes)


def test_a_class_of_one_row_and_a_table_of_200_train():
    frame, labels = messy(200)
    labels[0] = "worm"
    fitted = DQNClassifier().fit(frame, labels)
    assert "worm" in fitted.classes_
    assert f1_score(labels, fitted.predict(frame), average="micro") > 0.8


@pytest.mark.parametrize("labels", [[True, False], [7, -2], [1.0, 3.0], ["b", "a"]], ids=str)
def test_labels_keep_their_type_through_a_file(labels, tmp_path):
    DQNClassifier(steps=50).fit([[0], [9]] * 10, labels * 10).save(tmp_path)
    predicted = load(tmp_path).predict([[0], [9]]).tolist()
    assert (predicted, type(predicted[0])) == (labels, type(labels[0]))


def test_works_in_pipelines_searches_and_cross_validation():
    pipeline = make_pipeline(StandardScaler(), DQNClassifier(steps=100))
    grid = {"dqnclassifier__learning_rate": np.array([1e-9, 1e-2])}
    search = GridSearchCV(pipeline, grid, scoring="neg_log_loss", cv=2).fit(X, y)
    assert search.best_params_ == {"dqnclassifier__learning_rate": 1e-2}
    assert cross_val_score(pipeline, X, y, scoring="roc_auc", cv=2).min() > 0.85


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"buffer_size": 100}, 'buffer_size has no effect here: it needs feedback="chosen"'),
        ({"epsilon_final": 0.0}, "epsilon_final has no effect"),
        ({"double": True}, "it needs a discount above 0"),
        ({"priority_beta": 0.5}, "priority_beta has no effect"),
        ({"feedback": "chosen", "exploration": "noisy", "epsilon_final": 0.1}, "no effect"),
        ({"reward": "eq7", "reward_exponent": 1}, "reward_exponent has no effect"),
        ({"feedback": "chosen", "loss": "cross_entropy"}, 'needs feedback="all"'),
        ({"max_calls": 5}, "a column of calls"),
        ({"costs": {"rear": {"common": 2}}}, "rear"),
        ({"discount": 1.5}, "discount is not valid"),
        ({"preset": "saint"}, "Unknown preset"),
    ],
    ids=str,
)
def test_a_wrong_or_idle_setting_is_an_error(settings, message):
    with pytest.raises(QtriageError, match=message):
        DQNClassifier(**settings).fit(X, y)


@pytest.mark.parametrize(
    "wrap", [list, pd.Series, lambda y: pd.Series(y, dtype="string"), pd.Categorical]
)
def test_a_missing_label_never_becomes_a_class(wrap):
    with pytest.raises(QtriageError, match="1 labels are missing"):
        DQNClassifier().fit(X[:3], wrap(["a", "b", np.nan]))


@pytest.mark.parametrize("names", [["x0", "x1"], [0, 1]])
def test_columns_named_like_positions_are_still_matched_by_name(names, tmp_path):
    frame = pd.DataFrame(np.c_[X, X_NEW], columns=names)
    fitted = DQNClassifier(steps=20).fit(frame, y)
    fitted.save(tmp_path)
    for model in fitted, load(tmp_path):
        assert (model.q_values(frame[names[::-1]]) == fitted.q_values(frame)).all()


def test_text_in_a_numeric_column_is_scored_as_missing_with_a_warning(model):
    with pytest.warns(UserWarning, match="scored as missing.*x0"):
        assert (model.q_values([["oops"]]) == model.q_values([[np.nan]])).all()


def test_keep_takes_a_lone_name_and_kinds_only_known_ones():
    frame = pl.DataFrame({"id": X[:, 0], "other": X_NEW[:, 0]})
    assert "id" in DQNClassifier(keep="id", steps=1).fit(frame, y).model_.schema.kinds
    with pytest.raises(QtriageError, match="not 'text'"):
        DQNClassifier(kinds={"id": "text"}).fit(frame, y)
