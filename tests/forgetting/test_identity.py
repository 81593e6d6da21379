import datetime

import numpy as np
import polars as pl

from qtriage.encoders.hashing import mix
from qtriage.forgetting.identity import as_ids, hash_cells, hash_ids
from qtriage.models.sharded.shard_rule import home_shards, slices_of


def test_a_row_hashes_alike_however_its_table_was_saved():
    typed = pl.DataFrame(
        {"n": [1, None], "x": [0.00001, -0.0], "ok": [True, False], "s": ["a", None]}
    )
    text = {"s": [" a", ""], "empty": ["", "NA"], "ok": ["True", "false"], "x": ["1e-05", "0"]}
    assert np.array_equal(hash_cells(typed), hash_cells(pl.DataFrame(text | {"n": ["1.0", "?"]})))


def test_a_difference_in_any_kind_of_cell_changes_the_hash():
    day = datetime.date(2024, 1, 1)
    pairs = [
        [1, 2],
        ["a", "b"],
        [b"\xff", b"\xfe"],
        [["a", "b"], ["b", "a"]],
        [day, None],
        [0, None],
        [2**53, 2**53 + 1],
        ["9" * 50, "9" * 49 + "8"],
        ["12e4567", "13e4567"],
    ]
    assert all(len(set(hash_cells(pl.DataFrame({"cell": pair})))) == 2 for pair in pairs)
    assert len(set(hash_cells(pl.DataFrame({"a": [1, 2], "b": [2, 1]})))) == 2


def test_an_id_survives_a_column_of_floats():
    assert as_ids(pl.Series([17.0, float("nan")])).to_list() == ["17", None]


def test_the_shard_rule_is_pinned_since_stores_outlive_releases():
    keys = mix(hash_ids(pl.Series(["007", "7", "12e3"])), 0)
    assert (home_shards(keys, 1000).tolist(), slices_of(keys, 60).tolist()) == (
        [725, 966, 264],
        [4, 2, 26],
    )
