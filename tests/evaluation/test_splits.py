import numpy as np
import polars as pl
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from qtriage.errors import DataError
from qtriage.evaluation.splits import duplicate_groups, group_folds, time_folds

LABELS = pl.Series(["a"] * 80 + ["b"] * 20)


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 12))), st.integers(2, 4))
def test_folds_test_each_row_once_and_never_split_a_group(rows, count):
    groups = np.array([group for _, group in rows])
    assume(len(set(groups)) >= count)
    labels = pl.Series([label for label, _ in rows])
    folds = group_folds(labels, groups, count, seed=0)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(len(rows)))
    for train, test in folds + group_folds(labels, groups, None, seed=0):
        assert min(len(train), len(test)) > 0
        assert len(train) + len(test) == len(rows)
        assert set(groups[train]).isdisjoint(groups[test])


def test_a_stratified_holdout_takes_a_fifth_of_each_class_by_the_seed():
    first, again, other = (group_folds(LABELS, np.arange(100), None, seed)[0] for seed in (0, 0, 1))
    assert LABELS.gather(first.test).to_list() == ["a"] * 16 + ["b"] * 4
    assert first.test.tolist() == again.test.tolist() != other.test.tolist()


def test_a_holdout_trains_on_a_class_of_one_row():
    labels = pl.Series([*"vwxyz", *"a" * 20])
    assert group_folds(labels, np.arange(25), None, seed=0)[0].test.min() >= 5


def test_too_few_groups_are_refused():
    with pytest.raises(DataError, match="needs 3"):
        group_folds(LABELS, np.arange(100) % 2, 3, seed=0)


def test_duplicates_share_the_number_of_their_first_row():
    features = pl.DataFrame({"a": [1, None, 1, None, 1], "b": [["x"], [], ["x"], [], ["y"]]})
    assert duplicate_groups(features).tolist() == [0, 1, 0, 1, 4]


@pytest.mark.parametrize("count", [None, 3])
def test_time_folds_test_only_on_later_times(count):
    times = np.random.default_rng(0).integers(0, 30, 100)
    folds = time_folds(pl.Series(times), count)
    assert len(folds) == (count or 1)
    assert all(times[train].max() < times[test].min() for train, test in folds)


def test_a_cut_within_classes_tests_the_last_fifth_of_each():
    (fold,) = time_folds(pl.Series(range(100)), None, within=LABELS)
    assert fold.test.tolist() == [*range(64, 80), *range(96, 100)]


def test_one_time_cannot_be_split():
    with pytest.raises(DataError, match="too few different times"):
        time_folds(pl.Series([5] * 100), None)
