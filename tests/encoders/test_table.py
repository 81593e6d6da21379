import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qtriage.encoders.table import TableEncoder
from qtriage.encoders.traces import TraceForm, Traces
from qtriage.qlearning.states import SparseShape, states

CALLS = pl.List(pl.String)


def inputs(encoder, frame):
    rows = encoder.encode(frame).rows
    sparse = SparseShape(encoder.sparse_width, int(np.diff(rows.starts).max()))
    return states(rows, np.arange(frame.height), encoder.expansion, sparse)


def fit(column, kind, **settings):
    labels = np.arange(len(column)) % 2
    return TableEncoder.fit(column.to_frame("x"), {"x": kind}, labels, **settings)


@given(
    st.lists(st.none() | st.floats(width=32), min_size=2, max_size=30),
    st.sampled_from(["log_range", "log", "standard"]),
)
def test_any_numbers_give_finite_inputs_and_the_same_rows_in_training_and_later(cells, scaling):
    column = pl.Series(cells, dtype=pl.Float32)
    encoder, rows = fit(column, "number", bins=4, scaling=scaling)
    assert (encoder.encode(column.to_frame("x")).rows.dense == rows.dense).all()
    extremes = pl.Series([np.inf, -np.inf, None, 3e38], dtype=pl.Float32)
    assert np.isfinite(inputs(encoder, pl.concat([column, extremes]).to_frame("x"))).all()


def test_a_missing_number_differs_from_the_mean_and_an_infinity_is_the_extreme():
    encoder, _ = fit(pl.Series([-5, 5, None], dtype=pl.Float32), "number")
    new = pl.DataFrame({"x": [0, None, np.inf, 5]}, schema={"x": pl.Float32})
    assert inputs(encoder, new) == pytest.approx(np.array([[0, 0], [0, 1], [1, 0], [1, 0]]))


@pytest.mark.parametrize("ones", [1, 30, 500])
def test_a_rare_flag_is_no_larger_an_input_than_a_common_one(ones):
    column = pl.Series(np.arange(1000) < ones, dtype=pl.Float32)
    values = fit(column, "number", scaling="log_range")[1].dense
    assert (np.ptp(values), values.mean()) == pytest.approx((2, 0), abs=1e-5)


def test_an_unseen_category_lights_no_input_and_is_reported():
    encoder, _ = fit(pl.Series(["tcp", "udp"]), "category")
    new = pl.DataFrame({"x": ["udp", "icmp", None]})
    assert inputs(encoder, new)[:, :2].tolist() == [[0, 1], [0, 0], [0, 0]]
    assert encoder.encode(new).unseen.tolist() == [False, True, False]


def test_ngrams_count_calls_and_pairs_within_a_trace():
    column = pl.Series([["a", "b", "a", "a"], ["b"]])
    encoder, _ = fit(column, "calls")
    counts = 2 ** inputs(encoder, column.to_frame("x"))[:, :5] - 1
    # a, b, then the pairs aa, ab and ba.
    assert counts == pytest.approx(np.array([[3, 1, 1, 1, 1], [0, 1, 0, 0, 0]]))


def test_a_long_loop_counts_for_more_than_one_call_but_does_not_drown_it():
    column = pl.Series([["a"] * count + ["b"] for count in (1, 10, 10_000)])
    encoder, _ = fit(column, "calls", calls="damped_ngrams")
    loop, single = inputs(encoder, column.to_frame("x"))[:, :2].T
    assert single.tolist() == [1, 1, 1]
    assert 1 == loop[0] < loop[1] < loop[2] < 4


def test_sinner_takes_ids_by_sorted_name_without_repeats_cut_and_padded():
    column = pl.Series([["c", "c", "a", "c", "b"], ["b"]])
    _, rows = fit(column, "calls", calls="ids", max_calls=3, scaling="none")
    assert rows.dense.tolist() == [[3, 1, 3], [2, 0, 0]]


@pytest.mark.parametrize(
    ("training", "reduced"), [("abcd", "abc"), ("abab", "abac"), ("aabbb", "aabac")]
)
def test_a_new_trace_takes_the_form_of_the_training_traces(training, reduced):
    form = TraceForm.of(Traces.of(pl.Series([list(training)])))
    new = form.reduce(Traces.of(pl.Series([list("aabaccb")])))
    assert "".join(new.names[new.calls]) == reduced
