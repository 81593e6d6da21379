import numpy as np
import polars as pl
import pytest

from qtriage import DQNClassifier, QtriageError, load

NAMES = [f"NtCall{letter}" for letter in "ABCDEFGHIJKL"]


def traces(rows, seed):
    """Both families make the same calls once each. Only the order of two of them differs."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(["locker", "miner"], rows)
    lists = []
    for label in labels:
        calls, at = rng.permutation(NAMES)[: rng.integers(5, 12)].tolist(), rng.integers(5)
        calls[at:at] = ["OpenFileW", "CryptEncrypt"][:: 1 if label == "locker" else -1]
        lists.append(calls)
    return lists, labels


NEW, NEW_LABELS = traces(100, 1)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calls")
    DQNClassifier(steps=200).fit(*traces(400, 0)).save(folder)
    return load(folder)


def test_the_order_of_calls_is_learnt(model):
    assert model.score(NEW, NEW_LABELS) == 1


def test_names_match_without_case_or_module(model):
    respelt = [[f"KERNEL32.dll.{call.upper()}" for call in calls] for calls in NEW]
    assert (model.q_values(respelt) == model.q_values(NEW)).all()


def test_the_a_and_w_forms_stay_distinct(model):
    assert model.review([["OpenFileW"], ["OpenFileA"]]).tolist()[0] is None
    assert model.review([["OpenFileW"], ["OpenFileA"]]).tolist()[1] is not None


def test_a_million_calls_are_reduced_to_the_form_of_the_training_traces(model):
    full = pl.DataFrame({"calls": [np.tile(np.repeat(NEW[0], 10), 15_000).tolist()]})
    assert model.q_values(full) == pytest.approx(model.q_values(NEW[:1]))


def test_empty_and_foreign_traces_go_to_review(model):
    rows = [[], ["Sleep", "Beep", "NtCallA"], ["Sleep", "NtCallA"]]
    assert model.review(rows).tolist() == [
        "no calls",
        "under half of its calls are known to the model",
        None,
    ]
    with pytest.warns(UserWarning, match="2 of the rows need review"):
        model.predict(rows)


def test_a_model_of_names_refuses_bare_ids(model):
    with pytest.raises(QtriageError, match="call ids"):
        model.predict([["12", "7"], ["3"]])


def test_calls_stand_beside_numbers_and_categories():
    lists, family = traces(400, 0)
    rng = np.random.default_rng(0)
    size, packer = rng.random(400) + rng.choice([0, 0, 50], 400), rng.choice(["upx", "plain"], 400)
    labels = np.where(size > 1, "large", np.where(packer == "upx", "packed", family))
    frame = pl.DataFrame({"api": list(map(" ".join, lists)), "size": size, "packer": packer})
    assert DQNClassifier().fit(frame[:300], labels[:300]).score(frame[300:], labels[300:]) > 0.85


def test_one_trace_of_ids_is_scored_as_it_is_among_others():
    lists = [[1, 2, 3], [4, 5]] * 20
    model = DQNClassifier(steps=20).fit(lists, ["a", "b"] * 20)
    assert model.q_values(lists[:1]) == pytest.approx(model.q_values(lists)[:1], abs=1e-5)


def test_traces_may_be_text_or_an_array(model):
    for form in [" ".join(calls) for calls in NEW], np.array(NEW, object):
        assert (model.q_values(form) == model.q_values(NEW)).all()
