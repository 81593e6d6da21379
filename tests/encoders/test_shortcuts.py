"""What long and wide tables are spared changes no result."""

import numpy as np
import polars as pl
import pytest

from qtriage.encoders import blocks, cut_points, hashing, numbers
from qtriage.encoders.sparse import look_up
from qtriage.encoders.tokens import UNKNOWN, factorise
from qtriage.encoders.traces import TraceForm, Traces


def one_column_a_block(columns, rows, cells=0):
    return blocks.blocks(columns, rows, 1)


def test_values_that_a_sample_misses_get_their_codes_too():
    values = ["b", "d", None, "d"] * 80_000
    values[1], values[300_001] = "a", "c"
    distinct, codes = factorise(pl.Series(values))
    assert distinct.to_list() == list("abcd")
    assert codes.tolist() == ["abcd".index(value) if value else UNKNOWN for value in values]


@pytest.mark.parametrize("largest", [9, 10**12])
def test_items_are_looked_up_alike_in_a_table_and_by_hash(largest):
    found, places = look_up(np.array([2, 5, largest, 10**13]), np.array([5, 0, largest, 3, 2]))
    assert found.tolist() == [True, False, True, False, True]
    assert places.tolist() == [1, 2, 0]


@pytest.mark.parametrize("scaling", ["log_range", "log", "standard", "none"])
def test_numbers_are_encoded_alike_in_blocks_of_any_size(scaling, monkeypatch):
    cells = np.random.default_rng(0).normal(size=(5, 200)).astype(np.float32)
    cells[1, :9], cells[3, 5:7], cells[4] = np.nan, [np.inf, np.nan], np.nan
    _, whole = numbers.NumberEncoder.fit(cells.copy(), scaling)
    monkeypatch.setattr(numbers, "blocks", one_column_a_block)
    encoder, parted = numbers.NumberEncoder.fit(cells.copy(), scaling)
    assert encoder.flagged.tolist() == [1, 3, 4]
    assert np.isfinite(whole).all()
    np.testing.assert_array_equal(parted, whole)
    np.testing.assert_array_equal(encoder.encode(cells), whole)


def test_cuts_of_equal_gain_keep_their_order_in_blocks_of_any_size(monkeypatch):
    rng = np.random.default_rng(0)
    sample, labels = np.tile(rng.poisson(9, (2, 500)), (4, 1)), rng.integers(3, size=500)
    whole = cut_points.best_cut_points(sample.astype(np.float32), labels, 50)
    monkeypatch.setattr(cut_points, "blocks", one_column_a_block)
    parted = cut_points.best_cut_points(sample.astype(np.float32), labels, 50)
    np.testing.assert_array_equal(parted, whole)


def test_rows_hash_alike_in_blocks_of_any_size(monkeypatch):
    columns = {"a": [1.0, None], "b": [-0.0, 2.0], "c": ["x", None], "d": [["f", "g"], ["g"]]}
    features = pl.DataFrame(columns).cast({pl.Float64: pl.Float32})
    whole = hashing.hash_rows(features)
    monkeypatch.setattr(hashing, "blocks", one_column_a_block)
    np.testing.assert_array_equal(hashing.hash_rows(features), whole)


def test_repeats_in_the_last_traces_alone_count_against_a_form():
    form = TraceForm.of(Traces.of(pl.Series([["a", "b"]] * 900 + [["a", "b", "a"]] * 100)))
    assert form.no_repeats
    assert not form.each_once
