import numpy as np
import polars as pl
import pytest
import scipy.sparse
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectFromModel

from qtriage import DQNClassifier, FusionClassifier, ShardedClassifier, load

ROWS = 3000
ESTIMATORS = {
    "dqn": DQNClassifier,
    "fusion": FusionClassifier,
    "sharded": lambda: ShardedClassifier(n_shards=2, n_jobs=1),
}


def planted(calls=5):
    """Of each kind, a column that marks a class of its own, and one that is noise."""
    generator = np.random.default_rng(0)
    kinds = ["benign", "number", "service", "flag", "calls"]
    y = generator.choice(kinds, ROWS, p=[0.78, 0.1, 0.05, 0.02, 0.05])

    def traces(marked):
        drawn = generator.choice([f"Call{at}" for at in range(calls)], (ROWS, 6)).tolist()
        return [own + ["CryptEncrypt"] * int(has) for own, has in zip(drawn, marked, strict=True)]

    columns = {
        "noise_number": generator.normal(size=ROWS),
        "number": generator.normal(size=ROWS) + 5 * (y == "number"),
        "noise_service": generator.choice(list("abcd"), ROWS),
        "service": np.where(y == "service", "e", generator.choice(list("abcd"), ROWS)),
        "noise_flag": generator.random(ROWS) < 0.3,
        "flag": (y == "flag") ^ (generator.random(ROWS) < 0.002),
        "noise_calls": traces(np.zeros(ROWS)),
        "calls": traces(y == "calls"),
        "constant": np.ones(ROWS),
        "src_ip": [f"10.0.0.{at % 9}" for at in range(ROWS)],
    }
    return pl.DataFrame(columns), y


@pytest.mark.filterwarnings("ignore:Not learnt from")
@pytest.mark.parametrize("name", ESTIMATORS)
def test_planted_columns_come_first_and_a_loaded_model_agrees(name, tmp_path):
    estimator = ESTIMATORS[name]()
    with pytest.raises(NotFittedError):
        _ = estimator.feature_importances_
    found = estimator.fit(*planted()).feature_importances_
    by_name = dict(zip(estimator.feature_names_in_, found, strict=True))
    assert found.sum() == pytest.approx(1)
    assert by_name["constant"] == by_name["src_ip"] == found.min() == 0
    signal = [by_name[kind] for kind in ("number", "service", "flag", "calls")]
    assert min(signal) > max(size for n, size in by_name.items() if "noise" in n), by_name
    estimator.save(tmp_path)
    np.testing.assert_array_equal(load(tmp_path).feature_importances_, found)


@pytest.mark.filterwarnings("ignore:Not learnt from")
def test_made_up_rows_tell_what_shuffling_real_ones_does():
    X, y = planted(calls=40)  # Enough pairs of calls for the network to learn noise from.
    model, rows = DQNClassifier().fit(X[:2400], y[:2400]), X[2400:]

    def roots(rows):
        even = model.predict_proba(rows) / model.model_.counts
        return np.sqrt(even / even.sum(axis=1, keepdims=True))

    moves = [np.linalg.norm(roots(rows) - roots(rows.with_columns(c.shuffle(0)))) for c in rows]
    np.testing.assert_allclose(model.feature_importances_, moves / np.sum(moves), atol=0.05)


def test_select_from_model_and_a_second_fit():
    X = np.random.default_rng(0).normal(size=(600, 8))
    selector = SelectFromModel(DQNClassifier()).fit(X, X[:, 2] + X[:, 5] > 1)
    assert selector.get_support(indices=True).tolist() == [2, 5]
    assert selector.estimator_.fit(X, X[:, 7] > 0).feature_importances_.argmax() == 7


def test_after_forget_they_are_those_of_training_without_the_rows():
    X = np.random.default_rng(0).normal(size=(300, 3))
    y, ids = X[:, 0] > 0, np.arange(300)
    model = ESTIMATORS["sharded"]().fit(X, y, ids=ids)
    before = model.feature_importances_
    model.forget(ids[:20])
    without = ESTIMATORS["sharded"]().fit(X[20:], y[20:], ids=ids[20:])
    assert model.feature_importances_.tolist() == without.feature_importances_.tolist()
    assert model.feature_importances_.tolist() != before.tolist()


def test_each_column_of_a_wide_sparse_matrix_has_its_own():
    X = scipy.sparse.random_array((1500, 600), density=0.02, rng=0).toarray() > 0
    X[:, 9], X[:, 500] = False, np.arange(1500) % 4 == 0
    found = DQNClassifier().fit(scipy.sparse.csr_array(X), X[:, 500]).feature_importances_
    assert (found.shape, found.argmax(), found[9]) == ((600,), 500, 0)


def test_a_list_of_quantities_is_one_column():
    cells = np.random.default_rng(0).normal(size=(400, 4))
    X = pl.DataFrame({"noise": cells[:, 0], "histogram": cells[:, 1:].tolist()})
    assert DQNClassifier().fit(X, cells[:, 2] > 0).feature_importances_[1] > 0.8


def test_a_model_of_one_class_goes_by_novelty():
    X = np.random.default_rng(0).normal(size=(200, 3)) * [1, 0, 1]
    found = DQNClassifier().fit(X, ["benign"] * 200).feature_importances_
    assert (found > 0).tolist() == [True, False, True]
